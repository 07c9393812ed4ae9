#pragma once

#include <lamina/tensor/schema/type.h>
#include <lamina/tensor/schema/value.h>

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lamina::internal {
class OperationBody;
struct SchemaAccess;
}  // namespace lamina::internal

// Operations by name, for bindings and configuration. Names are PyTorch's, such as "sum" and "linalg.solve".
namespace lamina::schema {

/// One parameter of an overload.
struct Parameter {
  std::string name;
  Type type;
  bool required = true;
  bool keyword_only = false;
  /// It is empty for a default argument of the C++ function, which applies but which the language cannot show.
  std::optional<Value> default_value{};
};

/// An argument given by name.
struct Keyword {
  std::string name;
  Value value;
};

/// One overload of an operation.
class Schema {
 public:
  const std::string& name() const { return name_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  const Type& result() const { return result_; }

  /// The reason that these arguments do not suit the parameters, or nothing if they do.
  std::optional<std::string> why_not_callable(const std::vector<Value>& positional,
                                              const std::vector<Keyword>& keywords = {}) const;

  /// Runs this overload. Arguments that do not suit it are an error.
  Value call(const std::vector<Value>& positional, const std::vector<Keyword>& keywords = {}) const;

 private:
  friend struct internal::SchemaAccess;
  Schema(std::string name, std::vector<Parameter> parameters, Type result,
         std::shared_ptr<const internal::OperationBody> body);

  std::string name_;
  std::vector<Parameter> parameters_;
  Type result_;
  std::shared_ptr<const internal::OperationBody> body_;
};

/// Such as "softmax(input: Tensor, dim: int) -> Tensor".
std::string to_string(const Schema& schema);
std::ostream& operator<<(std::ostream& out, const Schema& schema);

/// The name of every operation, sorted.
std::vector<std::string> operations();

/// The overloads of an operation. A wrong name is an error that suggests close ones.
std::vector<Schema> lookup(std::string_view name);

/// Calls the first overload that the arguments suit: `call("sum", {x}, {{"dim", {0, 1}}, {"keepdim", true}})`.
Value call(std::string_view name, const std::vector<Value>& positional, const std::vector<Keyword>& keywords = {});

}  // namespace lamina::schema
