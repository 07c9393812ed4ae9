#pragma once

#include <lamina/tensor/primitives/shape_rules.h>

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
};

/// Primitives in the order in which they were applied. Every tensor that they did not compute is an input.
struct Graph {
  ValueId add_value(TensorType type) {
    types.push_back(std::move(type));
    return static_cast<ValueId>(types.size() - 1);
  }

  std::vector<TensorType> types;
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;
};

/// Drops the nodes that no output needs, except those that `must_keep`.
void remove_dead_nodes(Graph& graph, bool (*must_keep)(const Graph&, const Node&));

/// Applies the nodes again, under whatever transforms are running. Any tensors after the graph's inputs are ignored.
Tensors replay(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace lamina::internal
