#include <lamina/tensor/core/half.h>
#include <lamina/transforms/compiler/fusion/registers.h>
#include <lamina/transforms/compiler/fusion/scalars.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <tuple>

namespace lamina::internal {

using backend::Opcode;

size_t Scalars::SameExpression::operator()(const Instruction& x) const {
  constexpr uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  uint64_t hash = x.bits;
  const auto mix = [&](int64_t part) { hash = (std::rotl(hash, 23) ^ static_cast<uint64_t>(part)) * kOddFactor; };
  for (const int64_t part : {int64_t{x.opcode.function}, int64_t{x.tensor}, x.component}) mix(part);
  for (const int operand : x.operands) mix(operand);
  return hash;
}

bool Scalars::SameExpression::operator()(const Instruction& x, const Instruction& y) const {
  const auto fields = [](const Instruction& i) {
    return std::tie(i.kind, i.dtype, i.opcode, i.tensor, i.component, i.bits);
  };
  return fields(x) == fields(y) && std::ranges::equal(x.operands, y.operands);
}

Scalars::Id Scalars::intern(const Instruction& instruction) {
  const auto [entry, is_new] = ids_.try_emplace(instruction, std::ssize(expressions_));
  if (is_new) {
    expressions_.push_back(instruction);
    watched_.push_back(false);
  }
  return entry->second;
}

Scalars::Id Scalars::constant(const std::byte* element, DType dtype) {
  Instruction instruction{.kind = Instruction::kConstant, .dtype = dtype, .keeps_register = true};
  std::memcpy(&instruction.bits, element, element_size(dtype));
  return intern(instruction);
}

Scalars::Id Scalars::zero(DType dtype) {
  return intern({.kind = Instruction::kConstant, .dtype = dtype, .keeps_register = true});
}

Scalars::Id Scalars::load(int input, int64_t component, DType dtype, bool is_broadcast) {
  return intern({.kind = Instruction::kLoad,
                 .dtype = dtype,
                 .tensor = input,
                 .component = component,
                 .keeps_register = is_broadcast});
}

Scalars::Id Scalars::compute(Opcode opcode, DType dtype, const SmallVector<int, 4>& operands) {
  if (!std::ranges::all_of(operands, [&](Id x) { return expressions_[x].kind == Instruction::kConstant; })) {
    return intern({.kind = Instruction::kCompute, .dtype = dtype, .operands = operands, .opcode = opcode});
  }
  SmallVector<uint64_t, 4> words;
  for (const Id x : operands) words.push_back(expressions_[x].bits);
  const uint64_t result = backend::evaluate(opcode, words);
  return constant(reinterpret_cast<const std::byte*>(&result), dtype);
}

std::optional<double> Scalars::value_of(Id x) const {
  if (expressions_[x].kind != Instruction::kConstant) return std::nullopt;
  return with_stored_type(dtype_of(x), [&]<class T> {
    T value;
    std::memcpy(&value, &expressions_[x].bits, sizeof(T));
    return static_cast<double>(value);
  });
}

Scalars::Id Scalars::watch(Id x) {
  watched_[x] = is_floating_point(dtype_of(x));
  return x;
}

Scalars::Id Scalars::unary(Unary::Function function, Id x) {
  return compute({Opcode::kUnary, dtype_of(x), function}, dtype_of(x), x);
}

std::optional<Scalars::Id> Scalars::without_zero_or_one(Binary::Function function, Id a, Id b) {
  const DType dtype = dtype_of(a);
  const auto zero_if_finite = [&](Id x) {
    watch(x);
    return zero(dtype);
  };
  switch (function) {
    case Binary::kAdd:
      if (is_zero(a) || is_zero(b)) return is_zero(a) ? b : a;
      break;
    case Binary::kSub:
      if (is_zero(a) || is_zero(b)) return is_zero(a) ? unary(Unary::kNeg, b) : a;
      break;
    case Binary::kMul:
      if (value_of(a) == 1 || value_of(b) == 1) return value_of(a) == 1 ? b : a;
      [[fallthrough]];
    case Binary::kTwiceProduct:
      if (is_zero(a) || is_zero(b)) return zero_if_finite(is_zero(a) ? b : a);
      break;
    case Binary::kDiv:
    case Binary::kWherePositive:
    case Binary::kGeluSlope:
      if (is_zero(a)) return zero_if_finite(compute({Opcode::kBinary, dtype, function}, dtype, {a, b}));
      break;
    default: break;
  }
  return std::nullopt;
}

Scalars::Id Scalars::binary(Binary::Function function, Id a, Id b) {
  const DType dtype = dtype_of(a);
  if (const std::optional<Id> simpler = without_zero_or_one(function, a, b)) return *simpler;
  if ((function == Binary::kAdd || function == Binary::kMul) && a > b) std::swap(a, b);
  const bool is_power = function == Binary::kPower || function == Binary::kConstantPower;
  if (is_power && is_floating_point(dtype) && backend::is_small_integer(value_of(b).value_or(NAN))) {
    return compute({Opcode::kIntegerPower, dtype}, dtype, {a, b});
  }
  const bool compares = Binary::kRows[function].domain == Domain::kComparison;
  return compute({Opcode::kBinary, dtype, function}, compares ? kBool : dtype, {a, b});
}

Scalars::Id Scalars::where(Id condition, Id a, Id b) {
  if (const std::optional<double> known = value_of(condition)) return *known != 0 ? a : b;
  return a == b ? a : compute({Opcode::kWhere, dtype_of(a)}, dtype_of(a), {condition, a, b});
}

Scalars::Id Scalars::cast(Id x, DType dtype) {
  return compute({Opcode::kCast, dtype_of(x), static_cast<uint8_t>(dtype)}, dtype, x);
}

Scalars::Id Scalars::product_pair(Id a, Id b, Id c, Id d, bool subtract) {
  const auto is_trivial = [&](Id x) { return is_zero(x) || value_of(x) == 1; };
  if (dtype_of(a) == kBool || std::ranges::any_of(std::array{a, b, c, d}, is_trivial)) {
    const Id first = binary(Binary::kMul, a, b);
    return binary(subtract ? Binary::kSub : Binary::kAdd, first, binary(Binary::kMul, c, d));
  }
  return compute({subtract ? Opcode::kProductDifference : Opcode::kProductSum, dtype_of(a)}, dtype_of(a), {a, b, c, d});
}

void Scalars::write_instructions(backend::ScalarProgram& program) const {
  std::vector<Instruction> instructions;
  std::vector<bool> written(expressions_.size());
  // Depth first, so that a value is computed just before it is needed and few are alive at once.
  const auto write = [&](Id root) {
    for (std::vector<Id> stack = {root}; !stack.empty();) {
      const Id x = stack.back();
      const auto& operands = expressions_[x].operands;
      if (const int* next = std::ranges::find_if(operands, [&](Id y) { return !written[y]; }); next != operands.end()) {
        stack.push_back(*next);
        continue;
      }
      stack.pop_back();
      if (written[x]) continue;
      written[x] = true;
      // Constants go before all else.
      auto& list = expressions_[x].kind == Instruction::kConstant ? program.instructions : instructions;
      list.push_back(expressions_[x]);
      list.back().result = static_cast<int>(x);
      if (watched_[x]) instructions.push_back({.kind = Instruction::kWatch, .dtype = dtype_of(x), .operands = x});
    }
  };
  for (const auto& [value, output, component] : stores_) {
    write(value);
    if (!instructions.empty() && instructions.back().kind == Instruction::kCompute &&
        instructions.back().result == value) {
      instructions.back().tensor = output;
      instructions.back().component = component;
    }
    instructions.push_back({.kind = Instruction::kStore,
                            .dtype = dtype_of(value),
                            .operands = value,
                            .tensor = output,
                            .component = component});
  }
  for (Id x = 0; x < std::ssize(expressions_); ++x) {
    if (watched_[x]) write(x);
  }
  program.instructions.insert(program.instructions.end(), instructions.begin(), instructions.end());
  assign_registers(program, expressions_.size());
}

}  // namespace lamina::internal
