#pragma once

#include <lamina/transforms/custom/roots.h>

namespace lamina::internal {

/// What `solve` gives, with the derivatives that `residual(x) = 0` implies. Errors name `call`.
Tensor implicit_root(const char* call, VectorFunction residual, absl::FunctionRef<Tensor()> solve);

/// The u with J u = b, or Jᵀ u = b, where J is the Jacobian of `f` at `x`. It can be differentiated.
Tensor solve_jacobian(const char* call, VectorFunction f, const Tensor& x, const Tensor& b, bool transposed);

/// The relative error at which an iteration is stopped. It leaves room for the rounding of each step.
double default_rtol(DType dtype);

}  // namespace lamina::internal
