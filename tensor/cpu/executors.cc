#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/tensor/cpu/executors.h>

#include <array>
#include <bit>
#include <memory>
#include <span>
#include <utility>

namespace lamina::internal::backend {

TileKernel kernel_for(Opcode opcode) {
  switch (opcode.kind) {
    case Opcode::kUnary: return unary_kernel(static_cast<Unary::Function>(opcode.function), opcode.dtype);
    case Opcode::kBinary: return binary_kernel(static_cast<Binary::Function>(opcode.function), opcode.dtype);
    case Opcode::kWhere: return where_kernel(opcode.dtype);
    case Opcode::kCast: return cast_kernel(opcode.dtype, static_cast<DType>(opcode.function));
    case Opcode::kProductSum: return product_pair_kernel(/*subtract=*/false, opcode.dtype);
    case Opcode::kProductDifference: return product_pair_kernel(/*subtract=*/true, opcode.dtype);
    case Opcode::kIntegerPower: return integer_power_kernel(opcode.dtype);
  }
  __builtin_unreachable();
}

uint64_t evaluate(Opcode opcode, std::span<const uint64_t> operands) {
  SmallVector<const void*, 4> elements;
  for (const uint64_t& operand : operands) elements.push_back(&operand);
  alignas(uint64_t) std::array<std::byte, sizeof(uint64_t)> result{};
  kernel_for(opcode)(result.data(), elements.data(), 1);
  return std::bit_cast<uint64_t>(result);
}

std::unique_ptr<const PreparedProgram> prepare(std::shared_ptr<const ScalarProgram> program, int rank) {
  return rank == 0 ? prepare_for_one_point(std::move(program)) : prepare_for_tiles(std::move(program));
}

}  // namespace lamina::internal::backend
