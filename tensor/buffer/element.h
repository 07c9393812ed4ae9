#pragma once

#include <lamina/tensor/core/dtype.h>

#include <concepts>
#include <cstdint>

namespace lamina::internal {

/// The dtype whose elements are objects of exactly the type `T`, so that a `T*` can point at them.
template <class T>
constexpr DType element_dtype() {
  static_assert(std::same_as<T, bool> || std::same_as<T, uint8_t> || std::same_as<T, int32_t> ||
                    std::same_as<T, int64_t> || std::same_as<T, float> || std::same_as<T, double> ||
                    (ComplexNumber<T> && !std::is_const_v<T>),
                "lamina: the element type must be bool, uint8_t, int32_t, int64_t, float, double or std::complex, "
                "without const.");
  return dtype_of<T>();
}

}  // namespace lamina::internal
