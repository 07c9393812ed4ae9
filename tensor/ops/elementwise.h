#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operand.h>

#include <optional>

// Operations on each element. Operands broadcast, and their dtypes promote as in PyTorch.

namespace lamina {

/// These keep the dtype, but `abs` of a complex number is real. `round` takes halves to the even neighbour.
Tensor neg(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor trunc(const Tensor& x);
Tensor round(const Tensor& x);
Tensor round(const Tensor& x, int decimals);

/// Powers and logarithms. From here to `sigmoid`, integers and bools give the default dtype.
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor cbrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor exp2(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor log1p(const Tensor& x);

/// Trigonometric and hyperbolic functions, and their inverses.
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);

/// Special functions.
Tensor erf(const Tensor& x);
Tensor erfc(const Tensor& x);
Tensor erfinv(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
Tensor sigmoid(const Tensor& x);

/// log(x / (1 - x)), after clamping `x` to [eps, 1 - eps] if `eps` is given.
Tensor logit(const Tensor& x);
Tensor logit(const Tensor& x, std::optional<double> eps);

/// max(x, 0), with derivative 0 at 0.
Tensor relu(const Tensor& x);

/// `x` times its sigmoid, and `x` times the normal distribution function.
Tensor silu(const Tensor& x);
Tensor gelu(const Tensor& x);

/// Arithmetic. `div` is true division: integers give the default dtype.
Tensor add(Operand a, Operand b);
Tensor sub(Operand a, Operand b);
Tensor mul(Operand a, Operand b);
Tensor div(Operand a, Operand b);

/// `a + alpha * b` and `a - alpha * b`.
Tensor add(Operand a, Operand b, Scalar alpha);
Tensor sub(Operand a, Operand b, Scalar alpha);

/// Towards zero, or down.
using RoundingMode = OneOf<kTrunc, kFloor>;

/// Division with a rounded result. Integers stay integers, and dividing one by 0 is an error.
Tensor div(Operand a, Operand b, std::optional<RoundingMode> rounding_mode);
Tensor floor_divide(Operand a, Operand b);

/// What is left by division: `remainder` has the sign of `b`, and `fmod` that of `a`.
Tensor remainder(Operand a, Operand b);
Tensor fmod(Operand a, Operand b);

/// `base` to the power of `exponent`.
Tensor pow(Operand base, Operand exponent);

/// The angle of the point (`b`, `a`), and its distance from the origin.
Tensor atan2(Operand a, Operand b);
Tensor hypot(Operand a, Operand b);

/// The size of `a` with the sign of `b`, even that of a zero.
Tensor copysign(Operand a, Operand b);

/// log(exp(a) + exp(b)), without overflow. Where both are -inf, its derivatives are 0.
Tensor logaddexp(Operand a, Operand b);

/// a log(b), and 0 where `a` is 0. Where both are 0, so are its derivatives.
Tensor xlogy(Operand a, Operand b);

/// `start + weight * (end - start)`, exact at both ends.
Tensor lerp(const Tensor& start, const Tensor& end, Operand weight);

/// `x` kept within one bound or both. At a bound, the derivative goes to `x`.
Tensor clamp(const Tensor& x, std::optional<Operand> min, std::optional<Operand> max = {});

/// The larger or smaller; NaN if either is. At a tie each gets half of the derivative.
Tensor maximum(Operand a, Operand b);
Tensor minimum(Operand a, Operand b);

/// Comparisons, as bool tensors.
Tensor eq(Operand a, Operand b);
Tensor ne(Operand a, Operand b);
Tensor lt(Operand a, Operand b);
Tensor le(Operand a, Operand b);
Tensor gt(Operand a, Operand b);
Tensor ge(Operand a, Operand b);

/// `a` where the bool tensor `condition` holds, and `b` elsewhere. Both sides are computed and differentiated.
Tensor where(const Tensor& condition, Operand a, Operand b);

/// `x`, as a constant to every derivative.
Tensor detach(const Tensor& x);

/// `x` with `value` where the bool tensor `mask` holds. It keeps the dtype of `x`.
Tensor masked_fill(const Tensor& x, const Tensor& mask, Operand value);

/// What replaces values that are not finite. Infinities become the dtype's extremes by default.
struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf{};
  std::optional<double> neginf{};
  LAMINA_FIELDS(nan, posinf, neginf);
};

/// `x` with numbers in place of NaN and the infinities.
Tensor nan_to_num(const Tensor& x);
Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options);

namespace internal {

/// `pow`. The derivative of `constant_power` is right at every order, but only by the base.
Tensor power(Operand base, Operand exponent);
Tensor constant_power(Operand base, Operand exponent);

/// `pow`, with derivative 0 where `x` is 0, as a norm has.
Tensor power_flat_at_zero(const Tensor& x, double exponent);

Tensor trunc_divide(Operand a, Operand b);

/// `maximum` and `minimum`, but a tie's derivative all goes to `x`.
Tensor at_least(Operand x, Operand lowest);
Tensor at_most(Operand x, Operand highest);

/// The derivatives of a constant order, from 0.
Tensor nth_digamma(Operand x, Operand order);
Tensor nth_sinc(Operand x, Operand order);
Tensor nth_erfcx(Operand x, Operand order);
Tensor nth_i0e(Operand x, Operand order);
Tensor nth_i1e(Operand x, Operand order);

Tensor conjugate(const Tensor& z);
Tensor times_log1p(Operand a, Operand b);

/// The inverses of distribution functions, and of the normal one's logarithm. `shape` is at least 1.
Tensor normal_quantile(const Tensor& p);
Tensor quantile_of_log(const Tensor& log_p);
Tensor gamma_quantile(Operand shape, Operand p);
Tensor poisson_quantile(Operand rate, Operand p);

Tensor twice_product(Operand a, Operand b);

/// `value` where `test` is positive or NaN, and 0 elsewhere.
Tensor where_positive(Operand value, Operand test);

/// log(1 + exp(x)), 1 - x² and a / hypot(a, b). Written out, they or their derivatives would cancel.
Tensor log1p_exp(const Tensor& x);
Tensor one_minus_square(const Tensor& x);
Tensor over_hypot(Operand a, Operand b);

/// The derivatives of `sigmoid`, `silu` and `tanh`. They take `x`, since a sigmoid rounds to 1 long before its slope is
/// 0.
Tensor sigmoid_slope(const Tensor& x);
Tensor silu_slope(const Tensor& x);
Tensor tanh_slope(const Tensor& x);

/// The approximation of `gelu` by tanh, and its derivative.
Tensor tanh_gelu(const Tensor& x);
Tensor tanh_gelu_slope(const Tensor& x);

/// `value` times the derivative of `gelu` at `x`.
Tensor times_gelu_slope(Operand value, Operand x);

/// A random key derived from `key` and an integer.
Tensor fold_key(Operand key, Operand data);

}  // namespace internal
}  // namespace lamina
