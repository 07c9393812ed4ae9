#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/solvers/tolerance.h>

#include <cmath>

namespace lamina::internal {

double default_rtol(DType dtype) { return std::pow(epsilon_of(dtype), 2.0 / 3); }

Tolerance::Tolerance(const char* call, std::optional<double> rtol, std::optional<double> atol, DType dtype)
    : rtol_(rtol.value_or(default_rtol(dtype))), atol_(atol.value_or(smallest_normal_of(dtype))) {
  const Call scope(call);
  if (!(rtol_ >= 0 && atol_ >= 0)) {
    fail("tolerances cannot be negative, but got rtol ", rtol_, " and atol ", atol_, ".");
  }
}

Tensor Tolerance::at(const Tensor& x) const { return atol_ + rtol_ * abs(x); }

Tensor is_vanishing(const Tensor& x, const Tensor& largest) { return abs(x) <= epsilon_of(x.dtype()) * largest; }

}  // namespace lamina::internal
