#pragma once

#include <lamina/transforms/graph/schedule.h>

namespace lamina::internal {

/// A recorded graph, optimised.
///
/// Fusion takes 0 x for 0, which holds only for finite numbers. The optimised graph checks that as it runs, and if it
/// finds otherwise the recorded one is run instead, so NaN and infinity come out as they would without it.
class Plan {
 public:
  explicit Plan(Graph recorded);

  const Graph& optimized() const { return optimized_.graph(); }
  Tensors run(std::span<const Tensor> inputs) const;

 private:
  Schedule optimized_;
  Schedule recorded_;
};

}  // namespace lamina::internal
