#pragma once

#include <lamina/tensor/cpu/incomplete_gamma.h>
#include <lamina/tensor/cpu/special_functions.h>
#include <lamina/tensor/cpu/threefry.h>
#include <lamina/tensor/primitives/elementwise.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <utility>

// The elementwise functions on one element, under the names in primitives/elementwise.h. They are branch-free where
// that lets the compiler vectorise them.
namespace lamina::internal::scalar {

using std::copysign, std::acos, std::atan2, std::hypot, std::acosh, std::asin, std::asinh, std::atan, std::atanh,
    std::cbrt, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::exp2, std::expm1, std::log, std::log10,
    std::log1p, std::log2, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

template <class T>
constexpr bool is_nan(T x) {
  if constexpr (std::floating_point<T>) return std::isnan(x);
  return false;
}

// clang-format off
template <class T> T neg(T x) { return -x; }
template <class T> T abs(T x) { if constexpr (std::unsigned_integral<T>) return x; else return std::abs(x); }
template <class T> T sign(T x) { return static_cast<int>(T{0} < x) - static_cast<int>(x < T{0}); }
template <class T> T square(T x) { return x * x; }
template <class T> T floor(T x) { if constexpr (std::integral<T>) return x; else return std::floor(x); }
template <class T> T ceil(T x) { if constexpr (std::integral<T>) return x; else return std::ceil(x); }
template <class T> T trunc(T x) { if constexpr (std::integral<T>) return x; else return std::trunc(x); }
template <class T> T round(T x) { if constexpr (std::integral<T>) return x; else return std::nearbyint(x); }
template <class T> T relu(T x) { return x < T{0} ? T{0} : x; }
template <class T> T reciprocal(T x) { return 1 / x; }
template <class T> T rsqrt(T x) { return 1 / std::sqrt(x); }
template <class T> T erfinv(T x) { return numerics::erfinv(x); }
template <class T> T conjugate(T x) { return x; }
template <class T> T normal_quantile(T p) { return numerics::normal_quantile(p); }
template <class T> T quantile_of_log(T log_p) { return numerics::normal_quantile_of_log(log_p); }
template <class T> T lgamma(T x) { return numerics::lgamma(x); }
template <class T> T digamma(T x) { return numerics::polygamma(0, x); }
template <class T> T sigmoid(T x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
template <class T> T silu(T x) { return std::max<T>(x, -kEndOfTail) * sigmoid(x); }
template <class T> T within_bell(T x) { return std::clamp<T>(x, -kEndOfBell, kEndOfBell); }
template <class T> T normal_cdf(T x) { return std::erfc(-x / std::numbers::sqrt2_v<T>) / 2; }
template <class T> T normal_pdf(T x) { return std::exp(-x * x / 2) * (std::numbers::inv_sqrtpi_v<T> / std::numbers::sqrt2_v<T>); }
template <class T> T gelu(T x) { return std::max<T>(x, -kEndOfBell) * normal_cdf(x); }
template <class T> T gelu_slope(T x) { return normal_cdf(x) + within_bell(x) * normal_pdf(x); }
template <class T> T log1p_exp(T x) { return relu(x) + std::log1p(std::exp(-std::abs(x))); }
template <class T> T one_minus_square(T x) { return (1 - x) * (1 + x); }
template <class T> T sigmoid_slope(T x) { const T tail = std::exp(-std::abs(x)); return tail / square(1 + tail); }
template <class T> T silu_slope(T x) { return sigmoid(x) + std::clamp<T>(x, -kEndOfTail, kEndOfTail) * sigmoid_slope(x); }
template <class T> T tanh_slope(T x) { return 4 * sigmoid_slope(2 * x); }

template <class T> T add(T a, T b) { return a + b; }
template <class T> T sub(T a, T b) { return a - b; }
template <class T> T mul(T a, T b) { if constexpr (std::same_as<T, bool>) return a & b; else return a * b; }
template <class T> T div(T a, T b) { return a / b; }
template <class T> T maximum(T a, T b) { const T larger = a > b ? a : b; return is_nan(a) ? a : larger; }
template <class T> T minimum(T a, T b) { const T smaller = a < b ? a : b; return is_nan(a) ? a : smaller; }
template <class T> bool eq(T a, T b) { return a == b; }
template <class T> bool ne(T a, T b) { return a != b; }
template <class T> bool lt(T a, T b) { return a < b; }
template <class T> bool le(T a, T b) { return a <= b; }

template <class T> T xlogy(T a, T b) { return a == 0 && !std::isnan(b) ? 0 : a * std::log(b); }
template <class T> T at_least(T x, T lowest) { return maximum(x, lowest); }
template <class T> T at_most(T x, T highest) { return minimum(x, highest); }
template <class T> T nth_digamma(T x, T order) { return numerics::polygamma(static_cast<int>(order), x); }
template <class T> T nth_sinc(T x, T order) { return numerics::sinc(static_cast<int>(order), x); }
template <class T> T nth_erfcx(T x, T order) { return numerics::erfcx(static_cast<int>(order), x); }
template <class T> T nth_i0e(T x, T order) { return numerics::i0e(static_cast<int>(order), x); }
template <class T> T nth_i1e(T x, T order) { return numerics::i1e(static_cast<int>(order), x); }
template <class T> T times_log1p(T a, T b) { return a == 0 && !std::isnan(b) ? 0 : a * std::log1p(b); }
template <class T> T gamma_quantile(T shape, T p) { return numerics::gamma_quantile(shape, p); }
template <class T> T poisson_quantile(T rate, T p) { return numerics::poisson_quantile(rate, p); }
template <class T> T twice_product(T a, T b) { return 2 * (a * b); }
template <class T> T where_positive(T value, T test) { return test <= 0 ? 0 : value; }
template <class T> T over_hypot(T a, T b) { return a / std::hypot(a, b); }
template <class T> T times_gelu_slope(T value, T x) { return value * gelu_slope(x); }
// The complement keeps derived keys apart from the bits drawn from `key`, whose counters start at 0.
template <class T> T fold_key(T key, T data) { return threefry(key, ~data); }
// clang-format on

template <class T>
T tanh_gelu(T x) {
  return std::max<T>(x, -kEndOfBell) * sigmoid(x * (T{kTanhGeluLinear} + T{kTanhGeluCubic} * x * x));
}

template <class T>
T tanh_gelu_slope(T unbounded) {
  const T x = within_bell(unbounded);
  const T linear = T{kTanhGeluLinear} * x;
  const T cubic = T{kTanhGeluCubic} * x * x * x;
  return sigmoid(linear + cubic) + (linear + 3 * cubic) * sigmoid_slope(linear + cubic);
}

template <class T>
T logaddexp(T a, T b) {
  if (a == b && std::isinf(a)) return a;
  return maximum(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// Dividing the lowest integer by -1 would trap, so that divisor is taken apart.

template <class T>
T fmod(T a, T b) {
  if constexpr (std::floating_point<T>) return std::fmod(a, b);
  if constexpr (std::integral<T>) return std::cmp_equal(b, -1) ? 0 : a % b;
}

template <class T>
T trunc_divide(T a, T b) {
  if constexpr (std::floating_point<T>) return std::trunc(a / b);
  if constexpr (std::integral<T>) return std::cmp_equal(b, -1) ? -a : a / b;
}

template <class T>
T remainder(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

/// Consistent with `remainder`, which floor(a / b) is not when the quotient rounds up to an integer.
template <class T>
T floor_divide(T a, T b) {
  const T rest = fmod(a, b);
  const T correction = rest != 0 && (rest > 0) != (b > 0) ? 1 : 0;
  if constexpr (std::floating_point<T>) return b == 0 ? a / b : std::nearbyint((a - rest) / b - correction);
  if constexpr (std::integral<T>) return trunc_divide(a, b) - correction;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::floating_point<T>) {
    return std::pow(base, exponent);
  } else {
    if (std::cmp_less(exponent, 0)) return abs(base) != 1 ? 0 : exponent % 2 == 0 ? 1 : base;
    T result = 1;
    for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 == 0 ? 1 : base;
    return result;
  }
}

template <class T>
T constant_power(T base, T exponent) {
  return power(base, exponent);
}

/// `static_cast`, but defined for every value: NaN and floats beyond int64 become its lowest value, as on x86.
template <class To, class From>
To convert(From x) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    return static_cast<To>(std::abs(x) < From{0x1p63} ? static_cast<int64_t>(x) : INT64_MIN);
  }
  return static_cast<To>(x);
}

}  // namespace lamina::internal::scalar
