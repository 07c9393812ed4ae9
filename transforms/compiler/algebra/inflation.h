#pragma once

#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>

#include <lamina/transforms/compiler/tuning.h>
#include <functional>
#include <vector>

namespace lamina::internal {

/// Finds the inflated values: sums of products that have more elements than their factors, as the per-sample gradients
/// of a linear layer, an embedding or a convolution often do.
class Inflation {
 public:
  Inflation(const Graph& graph, Tuning tuning, std::function<const Node*(ValueId)> producer)
      : graph_(graph), tuning_(tuning), producer_(std::move(producer)) {}

  /// Asking in the order of the nodes keeps its recursion shallow.
  bool is_inflated(ValueId value) { return factor_size(value) < graph_.numel(value); }

 private:
  /// The elements of the factors if `value` is inflated, and its own if not.
  int64_t factor_size(ValueId value);
  int64_t measure(const Node& node);

  const Graph& graph_;
  Tuning tuning_;
  std::function<const Node*(ValueId)> producer_;
  std::vector<int64_t> sizes_;
};

/// For each value of a graph that is not changing, whether it is inflated.
Flags inflated_values(const Graph& graph, Tuning tuning);

/// Whether the node's result, or the square of a norm, is a sum of products in which this operand can be a factor.
bool is_polynomial_in(const Graph& graph, const Node& node, size_t operand);

/// Whether it is a `Sum`, a `Contract` or a `Norm`.
bool is_summation(const Node& node);

}  // namespace lamina::internal
