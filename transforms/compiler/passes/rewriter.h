#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/graph/graph.h>

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

namespace lamina::internal {

/// Builds a graph's nodes anew. A node that repeats an earlier one is never added, so every rewrite also removes common
/// subexpressions.
class Rewriter {
 public:
  /// Gives a value to stand for the one result of a node, or nothing to keep it. The node's operands are up to date.
  using Rule = absl::FunctionRef<std::optional<ValueId>(Rewriter&, const Node&)>;

  static void run(Graph& graph, Rule rule);

  const Graph& graph() const { return graph_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const Shape& shape(ValueId value) const { return graph_.shape(value); }

  /// The node that computes `value`, or null.
  const Node* producer(ValueId value) const { return value < std::ssize(producers_) ? producers_[value] : nullptr; }

  /// Its primitive if that is a `P`, or null.
  template <class P>
  const P* made_by(ValueId value) const {
    const Node* node = producer(value);
    return node != nullptr ? node->primitive.get_if<P>() : nullptr;
  }

  ValueId add(Primitive primitive, ValueIds operands);
  /// For a step, which has no shape rule.
  ValueId add(Primitive primitive, ValueIds operands, const TensorType& type);
  /// Makes the nodes that the rule adds from here on part of the same derivative as `node`, if any.
  void follow(const Node& node) { differentiated_ = node.differentiated; }
  ValueId constant(Tensor value);
  ValueId number(Scalar value, DType dtype);

  /// These add nothing if `value` is already as asked.
  ValueId reshape(ValueId value, Shape shape);
  ValueId expand(ValueId value, Shape shape);
  ValueId cast(ValueId value, DType dtype);
  ValueId add_up(std::span<const ValueId> terms);
  /// `pieces`, which have one shape, along a new dim 0.
  ValueId stack(ValueIds pieces);

  /// Fails as `lookup` would in a table of this `rank` that has `size` along its dim, but reads only the indices.
  ValueId check_indices(const Gather& lookup, size_t rank, int64_t size, ValueId index);

 private:
  explicit Rewriter(Graph& graph) : graph_(graph) {}

  /// The node as it was kept, which may be an earlier one.
  const Node& keep(Node node);

  Graph& graph_;
  std::deque<Node> nodes_;
  std::vector<const Node*> producers_;
  std::unordered_map<std::string, Node*> by_key_;
  std::unordered_map<std::string, ValueId> constants_;
  const char* call_ = nullptr;
  const char* differentiated_ = nullptr;
};

}  // namespace lamina::internal
