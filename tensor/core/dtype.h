#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace lamina {

/// The type of a tensor's elements. The enumerators' numbers are not stable, so store a dtype by its name.
/// `kFloat16` and `kBFloat16`, the halves, only store numbers: an operation works in float32 and rounds its result.
enum class DType : uint8_t {
  kBool = 1,
  kUInt8,
  kInt32,
  kInt64,
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kComplex64,
  kComplex128
};
using enum DType;

namespace internal {

/// A dtype of a later kind wins over any of an earlier one.
enum class NumberKind : uint8_t { kTruth, kInteger, kFloating, kComplex };

struct DTypeRow {
  const char* name;
  NumberKind kind;
  size_t bytes;
};

/// All that is known of each dtype. `DType{}`, which is none of them, has no bytes.
constexpr DTypeRow row_of(DType dtype) {
  switch (dtype) {
    case kBool: return {"bool", NumberKind::kTruth, 1};
    case kUInt8: return {"uint8", NumberKind::kInteger, 1};
    case kInt32: return {"int32", NumberKind::kInteger, 4};
    case kInt64: return {"int64", NumberKind::kInteger, 8};
    case kFloat32: return {"float32", NumberKind::kFloating, 4};
    case kFloat64: return {"float64", NumberKind::kFloating, 8};
    case kFloat16: return {"float16", NumberKind::kFloating, 2};
    case kBFloat16: return {"bfloat16", NumberKind::kFloating, 2};
    case kComplex64: return {"complex64", NumberKind::kComplex, 8};
    case kComplex128: return {"complex128", NumberKind::kComplex, 16};
  }
  return {"", NumberKind::kTruth, 0};
}

// The same as an array, since every operation asks several times.
inline constexpr auto kDTypeRows = [] {
  std::array<DTypeRow, 256> rows{};
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = row_of(static_cast<DType>(i));
  return rows;
}();

constexpr NumberKind kind_of(DType dtype) { return kDTypeRows[static_cast<uint8_t>(dtype)].kind; }

constexpr bool is_half(DType dtype) { return dtype == kFloat16 || dtype == kBFloat16; }

/// Whether it is floating or complex, and so has derivatives.
constexpr bool is_inexact(DType dtype) { return kind_of(dtype) >= NumberKind::kFloating; }

/// The dtype of a complex number's parts. A real dtype stays as it is.
constexpr DType real_dtype(DType dtype) {
  if (dtype == kComplex64) return kFloat32;
  return dtype == kComplex128 ? kFloat64 : dtype;
}
constexpr DType complex_dtype(DType dtype) { return real_dtype(dtype) == kFloat64 ? kComplex128 : kComplex64; }

/// The dtype in which elements of `dtype` are worked on.
constexpr DType computing_dtype(DType dtype) { return is_half(dtype) ? kFloat32 : dtype; }

}  // namespace internal

/// Whether `dtype` is `kFloat32`, `kFloat64` or a half.
constexpr bool is_floating_point(DType dtype) { return internal::kind_of(dtype) == internal::NumberKind::kFloating; }

constexpr bool is_complex(DType dtype) { return internal::kind_of(dtype) == internal::NumberKind::kComplex; }

/// The dtype of factories, and of floating results that no floating tensor decides. It is `kFloat32` until it is set,
/// for the whole process, to that or `kFloat64`.
DType default_dtype();
void set_default_dtype(DType dtype);

/// Bytes in one element.
constexpr size_t element_size(DType dtype) { return internal::kDTypeRows[static_cast<uint8_t>(dtype)].bytes; }

/// The dtype in which tensors of dtypes `a` and `b` are combined.
constexpr DType promote_types(DType a, DType b) {
  if ((a == kComplex64 && b == kFloat64) || (a == kFloat64 && b == kComplex64)) return kComplex128;
  if (internal::kind_of(a) != internal::kind_of(b)) return internal::kind_of(a) < internal::kind_of(b) ? b : a;
  if (a != b && internal::is_half(a) && internal::is_half(b)) return kFloat32;
  return element_size(a) < element_size(b) ? b : a;
}

/// PyTorch's name for the dtype, such as "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace internal {

inline constexpr DType kAllDTypes[] = {kBool,    kUInt8,   kInt32,    kInt64,     kFloat32,
                                       kFloat64, kFloat16, kBFloat16, kComplex64, kComplex128};

[[noreturn]] void fail_no_dtype();
[[noreturn]] void fail_no_arithmetic(DType dtype);

/// The gap between 1 and the next number of a floating dtype.
double epsilon_of(DType dtype);
/// Its smallest number above 0 that has full precision.
double smallest_normal_of(DType dtype);

/// Refuses `DType{}`, which is none of the dtypes, so that `zeros({2}, {})` cannot pass for one.
inline DType checked_dtype(DType dtype) {
  if (element_size(dtype) == 0) fail_no_dtype();
  return dtype;
}

template <class T>
concept Number = std::integral<T> || std::floating_point<T>;

/// `std::complex` of float or double, recognised without its header, which is slow to compile.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && sizeof(T) <= 2 * sizeof(double) &&
                        requires(T z) { z.imag(z.real()); };

template <class T>
concept AnyNumber = Number<T> || ComplexNumber<T>;

/// The dtype that stores values of the C++ type `T`.
template <AnyNumber T>
constexpr DType dtype_of() {
  if (ComplexNumber<T>) return sizeof(T) == 2 * sizeof(float) ? kComplex64 : kComplex128;
  if (std::same_as<T, bool>) return kBool;
  if (std::same_as<T, uint8_t>) return kUInt8;
  if (std::same_as<T, int32_t>) return kInt32;
  if (std::integral<T>) return kInt64;
  return std::same_as<T, float> ? kFloat32 : kFloat64;
}

/// Calls `body.template operator()<T>()` with the element type of float32 or float64.
template <class Body>
decltype(auto) with_float_type(DType dtype, Body&& body) {
  if (dtype == kFloat32) return body.template operator()<float>();
  if (dtype != kFloat64) fail_no_arithmetic(dtype);
  return body.template operator()<double>();
}

/// Calls `body.template operator()<T>()` with the element type of `dtype`, which is neither a half nor complex.
template <class Body>
decltype(auto) with_type(DType dtype, Body&& body) {
  switch (dtype) {
    case kBool: return body.template operator()<bool>();
    case kUInt8: return body.template operator()<uint8_t>();
    case kInt32: return body.template operator()<int32_t>();
    case kInt64: return body.template operator()<int64_t>();
    case kFloat32: return body.template operator()<float>();
    case kFloat64: return body.template operator()<double>();
    case kFloat16:
    case kBFloat16:
    case kComplex64:
    case kComplex128: fail_no_arithmetic(dtype);
  }
  fail_no_dtype();
}

}  // namespace internal
}  // namespace lamina
