// The conversions of core/half.h, step for step. LLVM's own would need a run-time library on some processors.
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/cpu/native/function_text.h>

#include <bit>

namespace lamina::internal::backend {

Operand FunctionText::widen_half(const Operand& x) {
  const auto word = [&](uint32_t number) { return constant_operand(number, kInt32, x.lanes); };
  const Operand bits = convert("zext", x, kInt32);
  if (x.dtype == kBFloat16) return convert("bitcast", binary("shl", bits, word(16)), kFloat32);

  const Operand size = binary("and", bits, word(0x7FFF));
  const Operand shifted = binary("shl", size, word(Float16::kDroppedBits));
  const Operand unit = constant_operand(std::bit_cast<uint32_t>(0x1p-24F), kFloat32, x.lanes);
  const Operand subnormal = convert("bitcast", binary("fmul", cast(size, kFloat32), unit), kInt32);
  const Operand normal = binary("add", shifted, word(Float16::kBiasGap));
  const Operand finite = select(compare("ult", size, word(Float16::kSmallestNormal)), subnormal, normal);
  const Operand beyond = binary("or", shifted, word(float_bits::kInfinity));
  const Operand magnitude = select(compare("ult", size, word(Float16::kInfinity)), finite, beyond);
  const Operand sign = binary("shl", binary("xor", bits, size), word(16));
  return convert("bitcast", binary("or", sign, magnitude), kFloat32);
}

Operand FunctionText::round_to_half(const Operand& x, DType dtype) {
  const auto word = [&](uint32_t number) { return constant_operand(number, kInt32, x.lanes); };
  const auto without_low_bits = [&](const Operand& bits, int count) {
    const Operand is_odd = binary("and", binary("lshr", bits, word(count)), word(1));
    return binary("lshr", binary("add", binary("add", bits, word((1U << (count - 1)) - 1)), is_odd), word(count));
  };
  const Operand all = convert("bitcast", x, kInt32);
  const Operand size = binary("and", all, word(~float_bits::kSign));
  const Operand is_nan = compare("ugt", size, word(float_bits::kInfinity));
  if (dtype == kBFloat16)
    return convert("trunc", select(is_nan, word(BFloat16::kNan), without_low_bits(all, 16)), dtype);

  const Operand normal = without_low_bits(binary("sub", size, word(Float16::kBiasGap)), Float16::kDroppedBits);
  constexpr auto kRounder = std::bit_cast<uint32_t>(Float16::kSubnormalRounder);
  const Operand raised =
      binary("fadd", convert("bitcast", size, kFloat32), constant_operand(kRounder, kFloat32, x.lanes));
  const Operand subnormal = binary("sub", convert("bitcast", raised, kInt32), word(kRounder));
  const Operand finite = select(compare("ult", size, word(Float16::kSmallestNormalAsFloat)), subnormal, normal);
  const Operand beyond = select(is_nan, word(Float16::kNan), word(Float16::kInfinity));
  const Operand magnitude = select(compare("ult", size, word(Float16::kFirstOverflow)), finite, beyond);
  const Operand sign = binary("lshr", binary("xor", all, size), word(16));
  return convert("trunc", binary("or", sign, magnitude), dtype);
}

}  // namespace lamina::internal::backend
