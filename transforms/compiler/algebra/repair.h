#pragma once

#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/algebra/slices.h>

namespace lamina::internal {

/// Passes on a sum that was found from factors, after computing again, as it was recorded, what is not finite or not
/// within its error bound.
///
/// Its operands are the sum, which of its elements are within the bound, the inputs of the recorded graph, and, if the
/// sum is over examples, which of those are sound.
class Repair final : public Step {
 public:
  /// `examples` is the axis of a sum whose terms have had their norms checked. A term that cancels must be added with
  /// the very rounding that its norm saw, or clipping would not bound it.
  Repair(Graph recorded, std::optional<Axis> examples);

  const char* name() const override { return name_.c_str(); }
  TensorList evaluate(std::span<Tensor> operands) const override;

 private:
  /// Writes the first two operands anew, with each example that is not `sound` taken by itself.
  void take_apart(std::span<Tensor> operands, std::span<const Tensor> inputs, const Tensor& sound) const;

  std::string name_;
  Graph recorded_;
  std::optional<Axis> examples_;
};

}  // namespace lamina::internal
