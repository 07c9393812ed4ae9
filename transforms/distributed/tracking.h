#pragma once

#include <lamina/tensor/core/tensor.h>

#include <set>
#include <span>

// Which tensors the running transforms differentiate.
namespace lamina::internal {

/// The levels that follow the derivative of any of `tensors`.
std::set<int> differentiating_levels(std::span<const Tensor> tensors);

/// Whether a level follows the derivative of `x`, or may when it replays a trace.
bool may_have_derivative(const Tensor& x);

}  // namespace lamina::internal
