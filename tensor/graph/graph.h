#pragma once

#include <lamina/tensor/primitives/shape_rules.h>

#include <deque>
#include <memory>
#include <span>
#include <vector>

namespace lamina::internal {

/// A copy of a primitive, which outlives the call that applied it.
class OwnedPrimitive : public Primitive {
 public:
  OwnedPrimitive(Primitive primitive)
      : OwnedPrimitive(
            primitive.visit([]<class P>(const P& p) { return OwnedPrimitive(std::make_shared<const P>(p)); })) {}

 private:
  template <class P>
  explicit OwnedPrimitive(std::shared_ptr<const P> copy) : Primitive(*copy), owner_(std::move(copy)) {}

  std::shared_ptr<const void> owner_;
};

/// The number by which a graph knows a tensor.
using ValueId = int32_t;
using ValueIds = SmallVector<ValueId, 4>;

/// One application of a primitive.
struct Node {
  OwnedPrimitive primitive;
  ValueIds operands;
  ValueIds results;
  const char* call;  ///< The operation that its errors name.
  bool zeros_are_strong = false;
  const char* differentiated = nullptr;  ///< The operation whose derivative it is part of, if any.
};

/// Primitives in the order in which they were applied. Every tensor that they did not compute is an input, or a
/// constant.
struct Graph {
  ValueId add_value(TensorType type) {
    // In this order, a failed allocation leaves no value without its entry.
    constants.resize(types.size() + 1);
    types.push_back(std::move(type));
    return static_cast<ValueId>(types.size() - 1);
  }

  const Shape& shape(ValueId value) const { return types[value].shape; }
  DType dtype(ValueId value) const { return types[value].dtype; }
  int64_t numel(ValueId value) const { return numel_of(shape(value)); }
  int64_t bytes(ValueId value) const { return numel(value) * static_cast<int64_t>(element_size(dtype(value))); }
  bool is_constant(ValueId value) const { return constants[value].defined(); }

  /// A value that is known.
  ValueId add_constant(Tensor value) {
    const ValueId id = add_value(type_of(value));
    constants[id] = std::move(value);
    return id;
  }

  /// Appends a node with one result, and gives that.
  ValueId add_node(Primitive primitive, ValueIds operands, const char* call);

  ResultTypes types_of(std::span<const ValueId> values) const;

  std::deque<TensorType> types;  ///< They stay in place as values are added.
  Tensors constants;             ///< For each value, and undefined unless it is known.
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
};

inline constexpr int kNoNode = -1;

/// For each value, the index of the node that computes it, or `kNoNode`.
std::vector<int> producers_of(const Graph& graph);

/// Drops the nodes that no output needs, and that are not observable.
void remove_dead_nodes(Graph& graph);

/// For each value, how many times nodes and outputs read it.
std::vector<int> use_counts(const Graph& graph);

}  // namespace lamina::internal
