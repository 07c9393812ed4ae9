#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/cpu/executors.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal::backend {
namespace {

/// An instruction, decoded. The commonest arithmetic is done in place, since calling a kernel would take longer.
struct Decoded {
  enum Action : uint8_t { kAdd, kSub, kMul, kDiv, kNeg, kProductSum, kKernel, kConstant, kLoad, kStore, kWatch };

  Action action;
  DType dtype;
  int result;
  std::array<int, 4> operands;
  TileKernel kernel;
  int tensor;
  uint64_t datum;  ///< A constant's bits, or the offset in bytes of a component.
};

Decoded::Action action_for(Opcode opcode) {
  if (!is_floating_point(opcode.dtype)) return Decoded::kKernel;
  if (opcode.kind == Opcode::kProductSum) return Decoded::kProductSum;
  if (opcode.kind == Opcode::kUnary && opcode.function == Unary::kNeg) return Decoded::kNeg;
  if (opcode.kind != Opcode::kBinary) return Decoded::kKernel;
  switch (opcode.function) {
    case Binary::kAdd: return Decoded::kAdd;
    case Binary::kSub: return Decoded::kSub;
    case Binary::kMul: return Decoded::kMul;
    case Binary::kDiv: return Decoded::kDiv;
    default: return Decoded::kKernel;
  }
}

Decoded decode(const ScalarProgram::Instruction& instruction) {
  using Instruction = ScalarProgram::Instruction;
  const uint64_t offset = instruction.component * element_size(instruction.dtype);
  Decoded decoded{Decoded::kWatch, instruction.dtype, instruction.result, {}, nullptr, instruction.tensor, offset};
  std::ranges::copy(instruction.operands, decoded.operands.begin());
  switch (instruction.kind) {
    case Instruction::kConstant:
      decoded.action = Decoded::kConstant;
      decoded.datum = instruction.bits;
      break;
    case Instruction::kCompute:
      decoded.action = action_for(instruction.opcode);
      decoded.kernel = kernel_for(instruction.opcode);
      break;
    case Instruction::kLoad: decoded.action = Decoded::kLoad; break;
    case Instruction::kStore: decoded.action = Decoded::kStore; break;
    case Instruction::kWatch: break;
  }
  return decoded;
}

struct alignas(uint64_t) Register {
  std::array<std::byte, sizeof(uint64_t)> bytes;
};

void copy_element(void* to, const void* from, DType dtype) {
  with_stored_type(dtype, [&]<class T> { std::memcpy(to, from, sizeof(T)); });
}

/// Gives false if a watched value is not finite.
template <class T>
bool do_arithmetic(const Decoded& instruction, Register* registers) {
  const auto operand = [&](int index) {
    T value;
    std::memcpy(&value, &registers[instruction.operands[index]], sizeof(T));
    return value;
  };
  T result;
  switch (instruction.action) {
    case Decoded::kAdd: result = operand(0) + operand(1); break;
    case Decoded::kSub: result = operand(0) - operand(1); break;
    case Decoded::kMul: result = operand(0) * operand(1); break;
    case Decoded::kDiv: result = operand(0) / operand(1); break;
    case Decoded::kNeg: result = -operand(0); break;
    case Decoded::kProductSum: result = operand(0) * operand(1) + operand(2) * operand(3); break;
    default: return std::isfinite(operand(0));
  }
  std::memcpy(&registers[instruction.result], &result, sizeof(T));
  return true;
}

class PointProgram final : public PreparedProgram {
 public:
  explicit PointProgram(std::shared_ptr<const ScalarProgram> program) : program_(std::move(program)) {
    for (const ScalarProgram::Instruction& instruction : program_->instructions) code_.push_back(decode(instruction));
  }

  std::optional<TensorList> run(const Shape& /*domain*/, std::span<const Tensor> inputs) const override {
    TensorList copies;
    SmallVector<const std::byte*, 32> sources;
    for (const Tensor& x : inputs) {
      const bool is_packed = dense(x).is_contiguous();
      if (!is_packed) copies.push_back(backend::contiguous(x));
      sources.push_back(dense(is_packed ? x : copies.back()).bytes());
    }
    TensorList outputs;
    for (const auto& output : program_->outputs) outputs.push_back(uninitialized(output.type.shape, output.type.dtype));
    SmallVector<Register, 128> registers;
    registers.resize(program_->register_count);
    bool are_finite = true;
    for (const Decoded& next : code_) {
      Register* result = &registers[next.result];
      switch (next.action) {
        case Decoded::kConstant: std::memcpy(result, &next.datum, sizeof(next.datum)); break;
        case Decoded::kLoad: copy_element(result, sources[next.tensor] + next.datum, next.dtype); break;
        case Decoded::kStore:
          copy_element(dense(outputs[next.tensor]).bytes() + next.datum, &registers[next.operands[0]], next.dtype);
          break;
        case Decoded::kKernel: {
          std::array<const void*, 4> operands;
          for (size_t i = 0; i < operands.size(); ++i) operands[i] = &registers[next.operands[i]];
          next.kernel(result, operands.data(), 1);
          break;
        }
        default:
          are_finite &= with_float_type(next.dtype, [&]<class T> { return do_arithmetic<T>(next, registers.data()); });
      }
    }
    return are_finite ? std::optional(std::move(outputs)) : std::nullopt;
  }

 private:
  std::shared_ptr<const ScalarProgram> program_;
  std::vector<Decoded> code_;
};

}  // namespace

std::unique_ptr<const PreparedProgram> prepare_for_one_point(std::shared_ptr<const ScalarProgram> program) {
  return std::make_unique<PointProgram>(std::move(program));
}

}  // namespace lamina::internal::backend
