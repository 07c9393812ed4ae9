#pragma once

#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/schema/schema.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

// ATen's operations, in terms of lamina's.
namespace lamina::internal::exported {

using schema::Value;

/// The arguments of one call, by ATen's names. Each is taken once, and one that is left over is an error, so that no
/// option is ignored unseen. None counts as absent.
class Arguments {
 public:
  explicit Arguments(std::vector<schema::Keyword> given) : given_(std::move(given)) {}

  bool has(std::string_view name) const;
  Value take(std::string_view name);
  Value take(std::string_view name, Value otherwise);
  /// Leaves it to be taken later.
  Value peek(std::string_view name) const { return Arguments(*this).take(name); }
  /// The first that is left, whatever its name.
  Value take_next();
  std::vector<schema::Keyword> take_rest() { return std::exchange(given_, {}); }
  void put(std::string name, Value value) { given_.push_back({std::move(name), std::move(value)}); }
  void check_all_taken() const;

  Tensor tensor(std::string_view name) { return take(name).as_tensor(); }
  Tensor self() { return tensor("self"); }
  std::optional<Tensor> optional_tensor(std::string_view name) {
    return has(name) ? std::optional(tensor(name)) : std::nullopt;
  }
  std::vector<Tensor> tensors(std::string_view name) { return take(name).tensors(); }
  int64_t integer(std::string_view name) { return take(name).as_int(); }
  int64_t integer(std::string_view name, int64_t otherwise) { return take(name, otherwise).as_int(); }
  double number(std::string_view name, double otherwise) { return take(name, otherwise).as_scalar().as<double>(); }
  bool flag(std::string_view name, bool otherwise = false) { return take(name, otherwise).as_bool(); }
  /// A list of integers, or one.
  Shape integers(std::string_view name);
  DType dtype(DType otherwise);

 private:
  std::vector<schema::Keyword> given_;
};

struct Operation {
  /// Whether PyTorch's result shares the memory of the first argument.
  enum Sharing : uint8_t { kNever, kAlways, kIfViewable, kIfUnchanged, kIfNotTraining };

  std::function<Value(Arguments&)> run;
  Sharing sharing = kNever;
};

/// By a name without its overload, such as "aten.sum".
using OperationTable = std::map<std::string, Operation, std::less<>>;

const OperationTable& operation_table();

/// Each of these adds its part of that.
void add_pointwise_operations(OperationTable& table);
void add_reductions(OperationTable& table);
void add_shape_operations(OperationTable& table);
void add_factories(OperationTable& table);
void add_layers(OperationTable& table);
void add_number_operations(OperationTable& table);

/// From ATen's name for an argument to lamina's, or to "" to drop it. Unless listed, "self" becomes "input".
using Renames = std::map<std::string, std::string>;

/// Hands the remaining arguments to the operation that has this schema.
Value call_schema(const std::string& name, Arguments& arguments, const Renames& renames = {});

/// Adds each of `names`, which are parted by spaces, as the operation of the same name.
void add_namesakes(OperationTable& table, const char* names, Operation::Sharing sharing = Operation::kNever);
void add_renamed(OperationTable& table, const char* names, const std::string& own_name, const Renames& renames = {},
                 Operation::Sharing sharing = Operation::kNever);
/// Adds `run` under each of `names`.
void add_as(OperationTable& table, const char* names, const std::function<Value(Arguments&)>& run,
            Operation::Sharing sharing = Operation::kNever);

Value list_of(const std::vector<Tensor>& tensors);

}  // namespace lamina::internal::exported
