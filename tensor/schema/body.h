#pragma once

#include <lamina/tensor/schema/schema.h>

#include <string_view>
#include <vector>

namespace lamina::internal {

/// The value given for a parameter, whose type it fits, and the names that an error about it needs.
struct Argument {
  const char* operation;
  const char* name;
  const schema::Value* value;  ///< Null if it was left out.

  Argument item(size_t index) const { return {operation, name, &value->items()[index]}; }

  /// Throws an error that names the argument, what it got, and what it `accepts`.
  [[noreturn]] void refuse(std::string_view accepts) const;
};

/// What a schema runs.
class OperationBody {
 public:
  virtual ~OperationBody() = default;

  /// `arguments` has an entry for each of `parameters`.
  virtual schema::Value run(const std::vector<schema::Parameter>& parameters,
                            std::vector<Argument> arguments) const = 0;
};

}  // namespace lamina::internal
