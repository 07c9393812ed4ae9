#include <lamina/autograd/rules/spectrum.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

#include <cmath>

namespace lamina::internal {
namespace {

/// A gap of no more than so many rounding errors of the largest value is closed.
constexpr double kRoundingErrors = 8;

/// The relative error that a derivative may have: about 1e-3 in float32, and 4e-8 in float64.
double tolerance_of(DType dtype) { return 2.5 * std::sqrt(epsilon_of(dtype)); }

/// A product, so that higher derivatives are NaN too.
Tensor spoilt_where(const Tensor& mask, const Tensor& x) { return x * where(mask, NAN, ones({}, x.dtype())); }

}  // namespace

Spectrum::Spectrum(const Tensor& values, bool singular)
    : values_(values),
      order_(1 + derivative_order(values)),
      largest_(as_column(largest_size(detach(values), -1))),
      diagonal_(eye(values.size(-1), kBool)) {
  const DType dtype = values.dtype();
  const Tensor row = as_row(detach(values));
  distances_ = where(diagonal_, INFINITY, abs(row - transposed(row)));
  const auto has_gap_within = [&](double share) { return any(distances_ <= share * largest_, -2, /*keepdim=*/true); };
  const double rounding = kRoundingErrors * epsilon_of(dtype);
  closed_ = has_gap_within(rounding);
  if (singular) closed_ = logical_or(closed_, row <= rounding * largest_);
  near_ = logical_or(closed_, has_gap_within(std::pow(epsilon_of(dtype) / tolerance_of(dtype), 1.0 / order_)));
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

Tensor Spectrum::vetted_tangent(const Tensor& t) const { return spoilt_where(near_, t); }

// Reverse mode has the whole result before it, so for a first derivative it can weigh the error against that.
Tensor Spectrum::vetted_gradient(const Tensor& gradient, const Tensor& t, const Tensor& uses) const {
  const auto some = [&](const Tensor& marks) { return any(logical_and(uses, marks), -1, /*keepdim=*/true); };
  if (order_ > 1 || gradient.numel() == 0) return spoilt_where(some(near_), gradient);
  const auto size_of = [](const Tensor& x, const Dims& dims) {
    return linalg::vector_norm(x, 2, dims, /*keepdim=*/true);
  };
  const Tensor size = size_of(detach(gradient), {-2, -1});
  // A cotangent is off by its own rounding, and by what the rounding of its value does to it.
  const Tensor sensitivity = abs(as_row(detach(values_))) * size / values_.size(-1);
  const Tensor noise = epsilon_of(t.dtype()) * (size_of(detach(t), -2) + sensitivity);
  const Tensor error = size_of(where(logical_and(uses, near_), noise / distances_, 0), {-2, -1});
  return spoilt_where(logical_or(some(closed_), error > tolerance_of(t.dtype()) * size), gradient);
}

}  // namespace lamina::internal
