#pragma once

#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <optional>
#include <span>

// Computes a sum as it was recorded, but a slice at a time, so that the large values under it never exist whole. A
// graph here has one output, which its last node computes.
namespace lamina::internal {

/// The nodes that compute `outputs` from `inputs`, as a graph of their own.
Graph extract(const Rewriter& rewriter, const ValueIds& inputs, const ValueIds& outputs);

/// The axes of the last node along which it sums. They have no dim in the result.
std::vector<Axis> summed_axes(const Graph& graph);

/// A graph for `size` indices along one axis of the last node of another.
class Sliced {
 public:
  /// Nothing if some node mixes the indices of that axis.
  static std::optional<Sliced> of(const Graph& graph, const Axis& axis, int64_t size);

  /// The inputs of the graph that are sliced, each with its dim.
  std::vector<std::pair<int, int>> sliced_inputs() const;
  const Graph& graph() const { return graph_; }
  /// Its inputs for the slice from `start`, given those of the whole.
  Tensors inputs_at(std::span<const Tensor> whole, int64_t start) const;

 private:
  class Builder;

  Graph graph_;
  std::vector<std::pair<int, int>> sources_;  // For each input, that of the whole and its dim.
};

/// Replaces the elements of `result` where `wrong` holds, and perhaps others, by those of `graph`.
void recompute(const Graph& graph, std::span<const Tensor> inputs, const Tensor& wrong, const Tensor& result);

}  // namespace lamina::internal
