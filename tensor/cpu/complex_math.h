#pragma once

#include <lamina/tensor/core/complex.h>

#include <numbers>

// The elementwise functions on one complex number. Branch cuts are those of C, and follow the sign of a zero.

namespace lamina::internal::complex_math {

using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atanh, std::cos, std::cosh, std::exp, std::log,
    std::log10, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

// clang-format off
template <class Z> constexpr RealOf<Z> kOne = 1;
template <class Z> constexpr RealOf<Z> kTwo = 2;

template <class Z> Z add(Z a, Z b) { return a + b; }
template <class Z> Z sub(Z a, Z b) { return a - b; }
// C's product looks for infinities among NaN, and so cannot be vectorised.
template <class Z> Z mul(Z a, Z b) { return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()}; }
template <class Z> Z div(Z a, Z b) { return a / b; }
template <class Z> bool eq(Z a, Z b) { return a == b; }
template <class Z> bool ne(Z a, Z b) { return a != b; }
template <class Z> Z twice_product(Z a, Z b) { return kTwo<Z> * mul(a, b); }

template <class Z> Z neg(Z z) { return -z; }
template <class Z> Z conjugate(Z z) { return std::conj(z); }
template <class Z> Z square(Z z) { return mul(z, z); }
template <class Z> Z reciprocal(Z z) { return Z(1) / z; }
template <class Z> Z rsqrt(Z z) { return reciprocal(sqrt(z)); }
template <class Z> Z exp2(Z z) { return std::exp2(z.real()) * exp(Z(0, z.imag() * std::numbers::ln2_v<RealOf<Z>>)); }
template <class Z> Z log2(Z z) { return log(z) / std::numbers::ln2_v<RealOf<Z>>; }
template <class Z> Z one_minus_square(Z z) { return mul(-(z - kOne<Z>), z + kOne<Z>); }
template <class Z> Z logistic_tail(Z z) { return exp(z.real() < 0 ? z : -z); }
template <class Z> Z sigmoid(Z z) { const Z tail = logistic_tail(z); return (z.real() < 0 ? tail : Z(1)) / (kOne<Z> + tail); }
template <class Z> Z sigmoid_slope(Z z) { const Z tail = logistic_tail(z); return tail / square(kOne<Z> + tail); }
template <class Z> Z tanh_slope(Z z) { return RealOf<Z>{4} * sigmoid_slope(kTwo<Z> * z); }
// clang-format on

template <class Z>
Z expm1(Z z) {
  if (!(std::norm(z) < 1)) return exp(z) - kOne<Z>;
  const RealOf<Z> half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

template <class Z>
Z log1p(Z z) {
  if (!(4 * std::norm(z) < 1)) return log(z + kOne<Z>);
  return {std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2, std::atan2(z.imag(), 1 + z.real())};
}

template <class Z>
Z power(Z base, Z exponent) {
  constexpr int kLargestMultiplied = 64;
  const RealOf<Z> count = std::abs(exponent.real());
  if (exponent.imag() != 0 || count > kLargestMultiplied || count != std::trunc(count))
    return base == Z(0) && exponent.real() > 0 ? Z(0) : exp(mul(exponent, log(base)));
  if (exponent.real() < 0) base = reciprocal(base);
  Z result = 1;
  for (auto bits = static_cast<int>(count); bits != 0; bits /= 2, base = square(base)) {
    if (bits % 2 == 1) result = mul(result, base);
  }
  return result;
}

}  // namespace lamina::internal::complex_math
