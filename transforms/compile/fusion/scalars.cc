#include <lamina/transforms/compile/fusion/registers.h>
#include <lamina/transforms/compile/fusion/scalars.h>

#include <cmath>
#include <cstring>

namespace lamina::internal {

Scalars::Id Scalars::intern(const Step& step) {
  std::array<int64_t, 6> key = {step.kind * 8 + static_cast<int>(step.dtype),
                                reinterpret_cast<intptr_t>(step.kernel),
                                step.tensor,
                                step.component,
                                static_cast<int64_t>(step.bits),
                                0};
  std::ranges::copy(step.operands, key.begin() + 2);
  const auto [entry, is_new] = ids_.try_emplace(key, std::ssize(expressions_));
  if (is_new) {
    expressions_.push_back(step);
    watched_.push_back(false);
  }
  return entry->second;
}

Scalars::Id Scalars::constant(const std::byte* element, DType dtype) {
  Step step{.kind = Step::kConstant, .dtype = dtype, .keeps_register = true};
  std::memcpy(&step.bits, element, element_size(dtype));
  return intern(step);
}

Scalars::Id Scalars::zero(DType dtype) {
  return intern({.kind = Step::kConstant, .dtype = dtype, .keeps_register = true});
}

Scalars::Id Scalars::load(int input, int64_t component, DType dtype, bool is_broadcast) {
  return intern(
      {.kind = Step::kLoad, .dtype = dtype, .tensor = input, .component = component, .keeps_register = is_broadcast});
}

Scalars::Id Scalars::compute(cpu::TileKernel kernel, DType dtype, const SmallVector<int, 4>& operands) {
  if (!std::ranges::all_of(operands, [&](Id x) { return expressions_[x].kind == Step::kConstant; })) {
    return intern({.kind = Step::kCompute, .dtype = dtype, .operands = operands, .kernel = kernel});
  }
  SmallVector<const void*, 4> elements;
  for (const Id x : operands) elements.push_back(&expressions_[x].bits);
  alignas(double) std::byte result[sizeof(double)];
  kernel(result, elements.data(), 1);
  return constant(result, dtype);
}

std::optional<double> Scalars::value_of(Id x) const {
  if (expressions_[x].kind != Step::kConstant) return std::nullopt;
  return with_type(dtype_of(x), [&]<class T> {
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
  return compute(cpu::unary_kernel(function, dtype_of(x)), dtype_of(x), x);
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
      if (is_zero(a)) return zero_if_finite(compute(cpu::binary_kernel(function, dtype), dtype, {a, b}));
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
  if (is_power && is_floating_point(dtype) && cpu::is_small_integer(value_of(b).value_or(NAN))) {
    return compute(cpu::integer_power_kernel(dtype), dtype, {a, b});
  }
  const bool compares = Binary::kRows[function].domain == Domain::kComparison;
  return compute(cpu::binary_kernel(function, dtype), compares ? kBool : dtype, {a, b});
}

Scalars::Id Scalars::where(Id condition, Id a, Id b) {
  if (const std::optional<double> known = value_of(condition)) return *known != 0 ? a : b;
  return a == b ? a : compute(cpu::where_kernel(dtype_of(a)), dtype_of(a), {condition, a, b});
}

Scalars::Id Scalars::cast(Id x, DType dtype) { return compute(cpu::cast_kernel(dtype_of(x), dtype), dtype, x); }

Scalars::Id Scalars::product_pair(Id a, Id b, Id c, Id d, bool subtract) {
  const auto is_trivial = [&](Id x) { return is_zero(x) || value_of(x) == 1; };
  if (dtype_of(a) == kBool || std::ranges::any_of(std::array{a, b, c, d}, is_trivial)) {
    const Id first = binary(Binary::kMul, a, b);
    return binary(subtract ? Binary::kSub : Binary::kAdd, first, binary(Binary::kMul, c, d));
  }
  return compute(cpu::product_pair_kernel(subtract, dtype_of(a)), dtype_of(a), {a, b, c, d});
}

void Scalars::write_steps(cpu::TileProgram& program) const {
  std::vector<Step> steps;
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
      (expressions_[x].kind == Step::kConstant ? program.steps : steps).emplace_back(expressions_[x]).result =
          static_cast<int>(x);
      if (watched_[x]) steps.push_back({.kind = Step::kWatch, .dtype = dtype_of(x), .operands = x});
    }
  };
  for (const auto& [value, output, component] : stores_) {
    write(value);
    if (!steps.empty() && steps.back().kind == Step::kCompute && steps.back().result == value) {
      steps.back().tensor = output;
      steps.back().component = component;
    }
    steps.push_back(
        {.kind = Step::kStore, .dtype = dtype_of(value), .operands = value, .tensor = output, .component = component});
  }
  for (Id x = 0; x < std::ssize(expressions_); ++x) {
    if (watched_[x]) write(x);
  }
  program.steps.insert(program.steps.end(), steps.begin(), steps.end());
  assign_registers(program, expressions_.size());
}

}  // namespace lamina::internal
