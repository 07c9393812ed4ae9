#pragma once

#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/fixed.h>
#include <utility>

#include <cstdint>

namespace lamina {

/// A C++ number given to an operation. Like a Python number in PyTorch, it affects the result's dtype only through
/// its kind: bool, integer or floating. An integer too large for int64 counts as floating.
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

  /// How it is held: `kBool`, `kInt64` or `kFloat64`.
  constexpr DType dtype() const { return dtype_; }

  /// The number, converted as by `static_cast`.
  template <internal::Number T>
  constexpr T as() const {
    return dtype_ == kFloat64 ? static_cast<T>(floating_) : static_cast<T>(integer_);
  }

 private:
  DType dtype_ = kFloat64;
  union {
    int64_t integer_;
    double floating_;
  };
};

namespace internal {

/// Whether `value`, without any fraction, is an integer from `lowest` to `highest`.
bool fits(Scalar value, int64_t lowest, uint64_t highest);
void check_fits(Scalar value, int64_t lowest, uint64_t highest);

}  // namespace internal
}  // namespace lamina
