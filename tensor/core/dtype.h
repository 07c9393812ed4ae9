#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace lamina {

/// The type of a tensor's elements. The enumerators' numbers are not stable, so store a dtype by its name.
enum class DType : uint8_t { kBool = 1, kUInt8, kInt32, kInt64, kFloat32, kFloat64 };
using enum DType;

/// Whether `dtype` is `kFloat32` or `kFloat64`.
constexpr bool is_floating_point(DType dtype) { return dtype >= kFloat32; }

/// Bytes in one element.
constexpr size_t element_size(DType dtype) {
  if (dtype <= kUInt8) return 1;
  return dtype == kInt32 || dtype == kFloat32 ? 4 : 8;
}

/// The dtype in which tensors of dtypes `a` and `b` are combined.
constexpr DType promote_types(DType a, DType b) { return a < b ? b : a; }

/// PyTorch's name for the dtype, such as "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace internal {

inline constexpr DType kAllDTypes[] = {kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64};

[[noreturn]] void fail_no_dtype();

/// Refuses `DType{}`, which is none of the dtypes, so that `zeros({2}, {})` cannot pass for one.
inline DType checked_dtype(DType dtype) {
  if (dtype < kBool || dtype > kFloat64) fail_no_dtype();
  return dtype;
}

template <class T>
concept Number = std::integral<T> || std::floating_point<T>;

/// The dtype that stores values of the C++ type `T`.
template <Number T>
constexpr DType dtype_of() {
  if (std::same_as<T, bool>) return kBool;
  if (std::same_as<T, uint8_t>) return kUInt8;
  if (std::same_as<T, int32_t>) return kInt32;
  if (std::integral<T>) return kInt64;
  return std::same_as<T, float> ? kFloat32 : kFloat64;
}

/// Calls `body.template operator()<T>()` with the element type of a floating dtype.
template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  if (dtype == kFloat32) return body.template operator()<float>();
  return body.template operator()<double>();
}

/// Calls `body.template operator()<T>()` with the element type of `dtype`.
template <class Body>
decltype(auto) with_type(DType dtype, Body&& body) {
  if (dtype == kBool) return body.template operator()<bool>();
  if (dtype == kUInt8) return body.template operator()<uint8_t>();
  if (dtype == kInt32) return body.template operator()<int32_t>();
  if (dtype == kInt64) return body.template operator()<int64_t>();
  return with_float_type(dtype, body);
}

}  // namespace internal
}  // namespace lamina
