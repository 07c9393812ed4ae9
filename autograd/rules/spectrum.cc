#include <lamina/autograd/rules/spectrum.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

#include <lamina/tensor/graph/composite.h>
#include <cmath>

namespace lamina::internal {
namespace {

/// A gap of no more than so many rounding errors of the largest value is closed.
constexpr double kRoundingErrors = 8;

/// The relative error that a derivative may have: about 1e-3 in float32, and 4e-8 in float64.
double tolerance_of(DType dtype) { return 2.5 * std::sqrt(epsilon_of(dtype)); }

Tensor spoilt_where(const Tensor& mask, const Tensor& x) { return x * nan_factor(mask, x.dtype()); }

}  // namespace

Spectrum::Spectrum(const Tensor& values, bool singular)
    : values_(values),
      is_singular_(singular),
      largest_(as_column(largest_size(detach(values), -1))),
      diagonal_(eye(values.size(-1), kBool)) {
  const Tensor row = as_row(detach(values));
  distances_ = where(diagonal_, INFINITY, abs(row - transposed(row)));
  const double rounding = kRoundingErrors * epsilon_of(values.dtype());
  closed_ = has_gap_within(rounding);
  if (singular) closed_ = logical_or(closed_, row <= rounding * largest_);
}

Tensor Spectrum::has_gap_within(double share) const {
  return any(distances_ <= share * largest_, -2, /*keepdim=*/true);
}

Tensor Spectrum::too_near() const {
  const DType dtype = values_.dtype();
  const int order = 1 + derivative_order(values_);
  return logical_or(closed_, has_gap_within(std::pow(epsilon_of(dtype) / tolerance_of(dtype), 1.0 / order)));
}

Tensor Spectrum::over_gaps(const Tensor& x) const {
  return off_diagonal_quotient(x, as_row(values_) - as_column(values_));
}

Tensor Spectrum::over_sums(const Tensor& x) const {
  return off_diagonal_quotient(x, as_row(values_) + as_column(values_));
}

Tensor Spectrum::over_values(const Tensor& x) const { return x / where(closed_, 1, as_row(values_)); }

Tensor Spectrum::off_diagonal_quotient(const Tensor& x, const Tensor& divisor) const {
  return where(diagonal_, 0, x / where(logical_or(diagonal_, closed_), 1, divisor));
}

Tensor Spectrum::vetted_tangent(const Tensor& t) const {
  if (!may_be_transformed_later()) return spoilt_where(too_near(), t);
  const auto later = [singular = is_singular_](const Tensors& x) {
    return Tensors{Spectrum(x[0], singular).vetted_tangent(x[1])};
  };
  return by_derivative_order(later, {values_, t})[0];
}

// Reverse mode has the whole result before it, so for a first derivative it can weigh the error against that.
Tensor Spectrum::vetted_gradient(const Tensor& gradient, const Tensor& t, const Tensor& uses) const {
  if (may_be_transformed_later()) {
    const auto later = [singular = is_singular_](const Tensors& x) {
      return Tensors{Spectrum(x[0], singular).vetted_gradient(x[1], x[2], x[3])};
    };
    return by_derivative_order(later, {values_, gradient, detach(t), uses})[0];
  }
  const Tensor near = too_near();
  const auto some = [&](const Tensor& marks) { return any(logical_and(uses, marks), -1, /*keepdim=*/true); };
  if (derivative_order(values_) > 0 || gradient.numel() == 0) return spoilt_where(some(near), gradient);
  const auto size_of = [](const Tensor& x, const Dims& dims) {
    return linalg::vector_norm(x, 2, dims, /*keepdim=*/true);
  };
  const Tensor size = size_of(detach(gradient), {-2, -1});
  // A cotangent is off by its own rounding, and by what the rounding of its value does to it.
  const Tensor sensitivity = abs(as_row(detach(values_))) * size / values_.size(-1);
  const Tensor noise = epsilon_of(t.dtype()) * (size_of(detach(t), -2) + sensitivity);
  const Tensor error = size_of(where(logical_and(uses, near), noise / distances_, 0), {-2, -1});
  return spoilt_where(logical_or(some(closed_), error > tolerance_of(t.dtype()) * size), gradient);
}

}  // namespace lamina::internal
