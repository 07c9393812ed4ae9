#pragma once

#include <lamina/transforms/graph/graph.h>

namespace lamina::internal {

/// A graph that is ready to run. Each value is handed over at its last use, so its memory is reused or freed there.
class Schedule {
 public:
  explicit Schedule(Graph graph);

  const Graph& graph() const { return graph_; }

  /// Applies the nodes under whatever transforms are running. Any tensors after the graph's inputs are ignored.
  Tensors replay(std::span<const Tensor> inputs) const;

  /// Runs their kernels at once, on plain inputs.
  Tensors compute(std::span<const Tensor> inputs) const;

 private:
  Tensors run(std::span<const Tensor> inputs, TensorList (*apply)(Primitive, std::span<Tensor>)) const;

  Graph graph_;
  std::vector<int> uses_;
};

}  // namespace lamina::internal
