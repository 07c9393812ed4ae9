// The elementwise operations that are written in terms of others.
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/widening.h>

#include <cmath>

namespace lamina {

using namespace internal;

namespace {

/// `alpha * b`, in the dtype in which `a` and `b` combine.
Tensor scaled(const Operand& a, Operand&& b, Scalar alpha) {
  const DType dtype = result_type(a, b);
  if (alpha.dtype() == kFloat64 && !is_inexact(dtype)) fail("alpha must be an integer for ", dtype, " tensors.");
  Tensor term = std::move(b).to(dtype);
  return alpha.dtype() != kComplex128 && alpha.as<double>() == 1 ? term : std::move(term) * Operand(alpha).to(dtype);
}

}  // namespace

Tensor round(const Tensor& x, int decimals) {
  const Call call("round");
  LAMINA_WIDEN_HALVES(round, x, decimals);
  if (decimals == 0) return round(x);
  check_floating(x);
  const double scale = std::pow(10, std::abs(static_cast<double>(decimals)));
  if (decimals < 0) return round(x / scale) * scale;
  // Where scaling overflows, there are no such decimals to round away.
  const Tensor wide = x * scale;
  return where(isfinite(wide), round(wide) / scale, detach(x));
}

Tensor logit(const Tensor& x) { return logit(x, std::nullopt); }

Tensor logit(const Tensor& x, std::optional<double> eps) {
  const Call call("logit");
  LAMINA_WIDEN_HALVES(logit, x, eps);
  const Tensor p = eps ? clamp(floating(x), *eps, 1 - *eps) : floating(x);
  return log(p / (1 - p));
}

Tensor add(Operand a, Operand b, Scalar alpha) {
  const Call call("add");
  LAMINA_WIDEN_HALVES(add, a, b, alpha);
  Tensor term = scaled(a, std::move(b), alpha);
  Tensor first = std::move(a).to(term.dtype());
  return std::move(first) + std::move(term);
}

Tensor sub(Operand a, Operand b, Scalar alpha) {
  const Call call("sub");
  LAMINA_WIDEN_HALVES(sub, a, b, alpha);
  Tensor term = scaled(a, std::move(b), alpha);
  Tensor first = std::move(a).to(term.dtype());
  return std::move(first) - std::move(term);
}

Tensor div(Operand a, Operand b, std::optional<RoundingMode> rounding_mode) {
  const Call call("div");
  if (!rounding_mode) return div(std::move(a), std::move(b));
  return (*rounding_mode == kFloor ? floor_divide : trunc_divide)(std::move(a), std::move(b));
}

Tensor pow(Operand base, Operand exponent) {
  const Call call("pow");
  LAMINA_WIDEN_HALVES(pow, base, exponent);
  if (!exponent.scalar()) return power(std::move(base), std::move(exponent));
  const DType dtype = result_type(base, exponent);
  const double number = is_complex(exponent.scalar()->dtype()) ? NAN : exponent.scalar()->as<double>();
  if (number < 0 && !is_inexact(dtype)) fail("integers cannot be raised to a negative integer power.");
  if (number == 0.5) return sqrt(std::move(base).to(dtype));
  if (number == -0.5) return rsqrt(std::move(base).to(dtype));
  return constant_power(std::move(base), std::move(exponent));
}

Tensor internal::power_flat_at_zero(const Tensor& x, double exponent) {
  const Tensor at_zero = eq(x, 0);
  return where(at_zero, std::pow(0.0, exponent), pow(where(at_zero, 1, x), exponent));
}

Tensor lerp(const Tensor& start, const Tensor& end, Operand weight) {
  const Call call("lerp");
  LAMINA_WIDEN_HALVES(lerp, start, end, weight);
  const Operand from = start;
  const Operand to = end;
  const DType dtype = inexact(internal::result_type({&from, &to, &weight}));
  const Tensor w = std::move(weight).to(dtype);
  const Tensor span = end.to(dtype) - start.to(dtype);
  return where(abs(w) < 0.5, start.to(dtype) + w * span, end.to(dtype) - (1 - w) * span);
}

Tensor clamp(const Tensor& x, std::optional<Operand> min, std::optional<Operand> max) {
  const Call call("clamp");
  if (!min && !max) fail("needs a lower bound, an upper bound or both.");
  const Operand input = x;
  const DType dtype = internal::result_type({&input, min ? &*min : &input, max ? &*max : &input});
  Tensor result = x.to(dtype);
  if (min) result = at_least(std::move(result), std::move(*min).to(dtype));
  return max ? at_most(std::move(result), std::move(*max).to(dtype)) : result;
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, Operand value) {
  const Call call("masked_fill");
  if (!value.scalar() && value.tensor().dim() > 0) {
    fail("the value must be a number or 0-d, but has shape ", value.tensor().shape(), ". Use where for more.");
  }
  return where(mask, std::move(value).to(x.dtype()), x);
}

Tensor nan_to_num(const Tensor& x) { return nan_to_num(x, {}); }

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  const Call call("nan_to_num");
  if (is_complex(x.dtype())) return from_pairs(nan_to_num(as_pairs(x), options));
  if (!is_floating_point(x.dtype())) return x;
  const double largest = (2 - epsilon_of(x.dtype())) * (2 / smallest_normal_of(x.dtype()));
  const Tensor bounded = where(eq(x, INFINITY), options.posinf.value_or(largest),
                               where(eq(x, -INFINITY), options.neginf.value_or(-largest), x));
  return where(isnan(x), options.nan, bounded);
}

}  // namespace lamina
