#pragma once

#include <lamina/tensor/core/dtype.h>

#include <bit>
#include <cstdint>

// The elements of the 16-bit floating dtypes. They convert to and from float, and have no arithmetic. The conversions
// round to the nearest, ties to even, and are free of branches so that loops over them vectorise.
namespace lamina::internal {

namespace float_bits {

inline constexpr uint32_t kSign = 0x80000000;
inline constexpr uint32_t kInfinity = 0x7F800000;

}  // namespace float_bits

/// The upper half of a float.
struct BFloat16 {
  static constexpr uint32_t kNan = 0x7FC0;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = (all + 0x7FFF + (all >> 16 & 1)) >> 16;
    bits = static_cast<uint16_t>((all & ~float_bits::kSign) > float_bits::kInfinity ? kNan : rounded);
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

/// IEEE's binary16.
struct Float16 {
  static constexpr uint32_t kInfinity = 0x7C00;
  static constexpr uint32_t kNan = 0x7E00;
  static constexpr uint32_t kSmallestNormal = 0x400;
  static constexpr int kDroppedBits = 13;
  /// The difference between the biases of the two exponents, in a float's place for them.
  static constexpr uint32_t kBiasGap = (127 - 15) << 23;
  static constexpr uint32_t kSmallestNormalAsFloat = std::bit_cast<uint32_t>(0x1p-14F);
  static constexpr uint32_t kFirstOverflow = std::bit_cast<uint32_t>(65520.0F);
  /// Floats just above this are as far apart as subnormal halves, so adding it rounds to one.
  static constexpr float kSubnormalRounder = 0.5F;

  Float16() = default;
  explicit Float16(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t size = all & ~float_bits::kSign;
    const uint32_t normal = (size - kBiasGap + 0xFFF + (size >> kDroppedBits & 1)) >> kDroppedBits;
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + kSubnormalRounder) -
                               std::bit_cast<uint32_t>(kSubnormalRounder);
    const uint32_t finite = size < kSmallestNormalAsFloat ? subnormal : normal;
    const uint32_t beyond = size > float_bits::kInfinity ? kNan : kInfinity;
    bits = static_cast<uint16_t>((all & float_bits::kSign) >> 16 | (size < kFirstOverflow ? finite : beyond));
  }
  operator float() const {
    const uint32_t size = bits & 0x7FFFU;
    const uint32_t shifted = size << kDroppedBits;
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(size)) * 0x1p-24F);
    const uint32_t finite = size < kSmallestNormal ? subnormal : shifted + kBiasGap;
    return std::bit_cast<float>((bits ^ size) << 16 | (size < kInfinity ? finite : shifted | float_bits::kInfinity));
  }

  uint16_t bits;
};

template <class T>
concept Half = std::same_as<T, Float16> || std::same_as<T, BFloat16>;

/// `with_type` for code that only moves or converts elements, and so can take halves too.
template <class Body>
decltype(auto) with_stored_type(DType dtype, Body&& body) {
  if (dtype == kFloat16) return body.template operator()<Float16>();
  if (dtype == kBFloat16) return body.template operator()<BFloat16>();
  return with_type(dtype, body);
}

/// The C++ number that holds any value of the element type `T`.
template <class T>
using NumberFor = std::conditional_t<Half<T>, float, T>;

}  // namespace lamina::internal
