#pragma once

#include <lamina/tensor/ops/operand.h>
#include <lamina/transforms/solvers/vectors.h>

namespace lamina::internal {

/// Approaches the u with `times(u) = b`, for a symmetric `times` that is positive or negative definite. It stops once
/// its running residual is `rtol` times as long as `b`, at the limit, or on finding that `times` is not definite. So
/// the caller must check the true residual.
Tensor conjugate_gradients(const char* call, VectorFunction times, VectorFunction precondition, const Tensor& b,
                           const Operand& rtol, int64_t max_iterations);

}  // namespace lamina::internal
