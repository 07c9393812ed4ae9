#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <span>

namespace lamina::internal {

struct ForwardStep;

/// The tangents of a step's results. Those that are zero are undefined, or left off the end.
TensorList tangents_of(Primitive primitive, const ForwardStep& step);

/// Results, and a tangent for each that is undefined where it is zero.
struct Duals {
  TensorList values;
  TensorList tangents;
};

/// Applies `primitive` to `operands` and carries their `tangents` forward. It may move from both.
Duals apply_forward(Primitive primitive, std::span<Tensor> operands, std::span<Tensor> tangents);

}  // namespace lamina::internal
