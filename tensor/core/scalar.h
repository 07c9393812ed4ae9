#pragma once

#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/fixed.h>
#include <utility>

#include <cstdint>

namespace lamina {

/// A C++ number given to an operation. Like a Python number in PyTorch, it affects the result's dtype only through
/// its kind: bool, integer, floating or complex. An integer too large for int64 counts as floating.
class Scalar {
 public:
  template <internal::Number T>
  constexpr Scalar(T value) {
    if constexpr (std::integral<T>) {
      if (std::cmp_less_equal(+value, INT64_MAX)) {
        dtype_ = std::same_as<T, bool> ? kBool : kInt64;
        integer_ = static_cast<int64_t>(value);
        return;
      }
    }
    floating_ = static_cast<double>(value);
  }

  template <internal::Number T>
  Scalar(const Fixed<T>& value) : Scalar(*value) {}

  template <internal::ComplexNumber T>
  constexpr Scalar(T value) : dtype_(kComplex128), floating_(value.real()), imaginary_(value.imag()) {}

  /// How it is held: `kBool`, `kInt64`, `kFloat64` or `kComplex128`.
  constexpr DType dtype() const { return dtype_; }

  static constexpr Scalar from_parts(double real, double imag) {
    Scalar number(real);
    number.dtype_ = kComplex128;
    number.imaginary_ = imag;
    return number;
  }

  /// The number, converted as by `static_cast`. A complex one is an error unless `T` is complex too.
  template <internal::AnyNumber T>
  constexpr T as() const {
    if constexpr (internal::ComplexNumber<T>) {
      return T(real(), imag());
    } else {
      if (dtype_ == kComplex128) internal::fail_no_arithmetic(dtype_);
      return dtype_ == kFloat64 ? static_cast<T>(floating_) : static_cast<T>(integer_);
    }
  }

  constexpr double real() const {
    return dtype_ == kComplex128 || dtype_ == kFloat64 ? floating_ : static_cast<double>(integer_);
  }
  constexpr double imag() const { return imaginary_; }

 private:
  DType dtype_ = kFloat64;
  union {
    int64_t integer_;
    double floating_;
  };
  double imaginary_ = 0;
};

namespace internal {

/// Whether `value`, without any fraction, is an integer from `lowest` to `highest`.
bool fits(Scalar value, int64_t lowest, uint64_t highest);
void check_fits(Scalar value, int64_t lowest, uint64_t highest);

}  // namespace internal
}  // namespace lamina
