#include <lamina/transforms/compiler/codegen/formulas.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

namespace lamina::internal::codegen {
namespace {

Symbol instruction_for(Unary::Function function, Symbol x) {
  return x.code->compute({Opcode::kUnary, x.dtype(), function}, x.dtype(), x);
}

Symbol instruction_for(Binary::Function function, Symbol a, Symbol b) {
  const bool compares = Binary::kRows[function].domain == Domain::kComparison;
  return a.code->compute({Opcode::kBinary, a.dtype(), function}, compares ? kBool : a.dtype(), {a, b});
}

bool is_floating(Symbol x) { return is_floating_point(x.dtype()); }
bool drops(Symbol x) { return x.known() == 0 && (x.code->drops_zeros || !is_floating(x)); }

Symbol is_nan(Symbol x) { return is_floating(x) ? differ(x, x) : x.code->number(0, kBool); }
Symbol within(Symbol x, double limit) { return smaller(larger(x, x.like(-limit)), x.like(limit)); }

/// exp(-|x|), from which the logistic functions follow with no overflow or cancellation.
Symbol logistic_tail(Symbol x) { return unary(Unary::kExp, -size_of(x)); }

Symbol sigmoid_of(Symbol x) {
  const Symbol tail = logistic_tail(x);
  return where(x < 0, tail, x.like(1)) * (1 / (1 + tail));
}

Symbol sigmoid_slope(Symbol x) {
  const Symbol tail = logistic_tail(x);
  const Symbol larger_half = 1 / (1 + tail);
  return tail * larger_half * larger_half;
}

Symbol normal_cdf(Symbol x) { return unary(Unary::kErfc, -x / std::numbers::sqrt2) * 0.5; }

Symbol gelu_slope(Symbol x) {
  const Symbol density = unary(Unary::kExp, x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return normal_cdf(x) + within(x, kEndOfBell) * density;
}

Symbol tanh_gelu_slope(Symbol unbounded) {
  const Symbol x = within(unbounded, kEndOfBell);
  const Symbol linear = kTanhGeluLinear * x;
  const Symbol cubic = kTanhGeluCubic * x * x * x;
  return sigmoid_of(linear + cubic) + (linear + 3 * cubic) * sigmoid_slope(linear + cubic);
}

/// By repeated squaring.
Symbol whole_power(Symbol base, int exponent) {
  const auto bits = static_cast<unsigned>(std::abs(exponent));
  Symbol power = bits == 0 ? base.like(1) : base;
  for (unsigned bit = std::bit_floor(bits) / 2; bit != 0; bit /= 2)
    power = power * ((bits & bit) != 0 ? power * base : power);
  return exponent >= 0 ? power : 1 / power;
}

/// `function` is `kFmod` or `kTruncDivide`. A divisor of 0 has been refused, but a computation can move before its
/// check.
Symbol divide_integers(Binary::Function function, Symbol a, Symbol b) {
  const Symbol negates = a.dtype() == kUInt8 ? a.code->number(0, kBool) : equal(b, -1);
  const Symbol result = instruction_for(function, a, where(either(negates, equal(b, 0)), b.like(1), b));
  return function == Binary::kFmod ? result : where(negates, -a, result);
}

/// Whether a quotient that was rounded towards 0, and left `rest`, must be lowered.
Symbol was_rounded_up(Symbol rest, Symbol b) { return both(differ(rest, rest.like(0)), differ(rest > 0, b > 0)); }

Symbol floor_quotient(Symbol a, Symbol b) {
  const Symbol rest = binary(Binary::kFmod, a, b);
  const Symbol correction = cast(was_rounded_up(rest, b), a.dtype());
  if (!is_floating(a)) return binary(Binary::kTruncDivide, a, b) - correction;
  return where(equal(b, 0), a / b, unary(Unary::kRound, (a - rest) / b - correction));
}

Symbol product(Symbol a, Symbol b) {
  if (b.known()) std::swap(a, b);
  if (drops(a) || b.known() == 1) return a;
  if (drops(b) || a.known() == 1) return b;
  if (a.known() == -1) return -b;
  return a.id < b.id ? instruction_for(Binary::kMul, a, b) : instruction_for(Binary::kMul, b, a);
}

Symbol quotient(Symbol a, Symbol b) {
  if (drops(a)) return a;
  // The reciprocal of a power of two is exact. A derivative can bear one more rounding.
  const double divisor = b.known().value_or(0);
  int exponent = 0;
  const bool is_exact = std::abs(std::frexp(divisor, &exponent)) == 0.5;
  const bool multiplies = std::isnormal(divisor) && std::abs(exponent) < 100 && (is_exact || a.code->drops_zeros);
  return multiplies ? a * (1 / divisor) : instruction_for(Binary::kDiv, a, b);
}

}  // namespace

Symbol unary(Unary::Function function, Symbol x) {
  switch (function) {
    case Unary::kNeg: {
      const Routine::Instruction& made = x.code->instruction(x);
      const bool is_negation =
          made.kind == Routine::kCompute && made.opcode == Opcode{Opcode::kUnary, x.dtype(), Unary::kNeg};
      return is_negation ? Symbol{x.code, made.operands[0]} : instruction_for(function, x);
    }
    case Unary::kAbs: return is_floating(x) ? instruction_for(function, x) : where(x < 0, -x, x);
    case Unary::kSign: return x.dtype() == kBool ? x : cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
    case Unary::kSquare: return x * x;
    case Unary::kFloor:
    case Unary::kCeil:
    case Unary::kTrunc:
    case Unary::kRound: return is_floating(x) ? instruction_for(function, x) : x;
    case Unary::kRelu: return where(x < 0, x.like(0), x);
    case Unary::kReciprocal: return 1 / x;
    case Unary::kRsqrt: return 1 / unary(Unary::kSqrt, x);
    case Unary::kSigmoid: return sigmoid_of(x);
    case Unary::kSilu: return larger(x, x.like(-kEndOfTail)) * sigmoid_of(x);
    case Unary::kGelu: return larger(x, x.like(-kEndOfBell)) * normal_cdf(x);
    case Unary::kLog1pExp: return unary(Unary::kRelu, x) + unary(Unary::kLog1p, logistic_tail(x));
    case Unary::kOneMinusSquare: return (1 - x) * (1 + x);
    case Unary::kSigmoidSlope: return sigmoid_slope(x);
    case Unary::kSiluSlope: return sigmoid_of(x) + within(x, kEndOfTail) * sigmoid_slope(x);
    case Unary::kTanhSlope: return 4 * sigmoid_slope(2 * x);
    case Unary::kTanhGelu:
      return larger(x, x.like(-kEndOfBell)) * sigmoid_of(x * (kTanhGeluLinear + kTanhGeluCubic * x * x));
    case Unary::kTanhGeluSlope: return tanh_gelu_slope(x);
    default: return instruction_for(function, x);
  }
}

Symbol binary(Binary::Function function, Symbol a, Symbol b) {
  switch (function) {
    case Binary::kAdd:
      if (drops(a) || drops(b)) return drops(a) ? b : a;
      return a.id < b.id ? instruction_for(function, a, b) : instruction_for(function, b, a);
    case Binary::kSub: return drops(b) ? a : drops(a) ? -b : instruction_for(function, a, b);
    case Binary::kMul: return product(a, b);
    case Binary::kDiv: return quotient(a, b);
    case Binary::kFmod: return is_floating(a) ? instruction_for(function, a, b) : divide_integers(function, a, b);
    case Binary::kTruncDivide:
      return is_floating(a) ? unary(Unary::kTrunc, instruction_for(Binary::kDiv, a, b))
                            : divide_integers(function, a, b);
    case Binary::kFloorDivide: return floor_quotient(a, b);
    case Binary::kRemainder: {
      const Symbol rest = binary(Binary::kFmod, a, b);
      return where(was_rounded_up(rest, b), rest + b, rest);
    }
    case Binary::kMaximum:
    case Binary::kAtLeast: return where(is_nan(a), a, where(a > b, a, b));
    case Binary::kMinimum:
    case Binary::kAtMost: return where(is_nan(a), a, where(a < b, a, b));
    case Binary::kLogaddexp:
      return where(both(equal(a, b), equal(size_of(a), INFINITY)), a,
                   larger(a, b) + unary(Unary::kLog1p, logistic_tail(a - b)));
    case Binary::kXlogy: return where(both(equal(a, 0), equal(b, b)), a.like(0), a * unary(Unary::kLog, b));
    case Binary::kPower:
    case Binary::kConstantPower: {
      const double exponent = b.known().value_or(NAN);
      const bool squares = backend::is_small_integer(exponent) && (is_floating(a) || exponent >= 0);
      return squares ? whole_power(a, static_cast<int>(exponent)) : instruction_for(Binary::kPower, a, b);
    }
    case Binary::kTwiceProduct: return 2 * (a * b);
    case Binary::kWherePositive: return where(b <= 0, a.like(0), a);
    case Binary::kOverHypot: return a / binary(Binary::kHypot, a, b);
    case Binary::kGeluSlope: return a * gelu_slope(b);
    default: return instruction_for(function, a, b);
  }
}

Symbol where(Symbol condition, Symbol a, Symbol b) {
  if (condition.known()) return condition.known() != 0 ? a : b;
  if (a.id == b.id || (drops(a) && drops(b))) return a;
  return a.code->compute({Opcode::kWhere, a.dtype()}, a.dtype(), {condition, a, b});
}

Symbol cast(Symbol x, DType dtype) {
  return x.dtype() == dtype ? x : x.code->compute({Opcode::kCast, x.dtype(), static_cast<uint8_t>(dtype)}, dtype, x);
}

Symbol multiply_add(Symbol a, Symbol b, Symbol c) {
  const auto is_trivial = [](Symbol x) { return drops(x) || std::abs(x.known().value_or(0)) == 1; };
  if (!is_floating(a) || is_trivial(a) || is_trivial(b) || drops(c) || (a.known() && b.known())) return a * b + c;
  return a.id < b.id ? a.code->multiply_add(a, b, c) : a.code->multiply_add(b, a, c);
}

Symbol across_lanes(Binary::Function function, Symbol x) {
  for (int half = x.lanes() / 2; half > 0; half /= 2)
    x = binary(function, x.code->some_lanes(x, 0, half), x.code->some_lanes(x, half, half));
  return x;
}

}  // namespace lamina::internal::codegen
