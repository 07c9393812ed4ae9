// An elementwise function's Jacobian is diagonal, so one partial derivative serves both modes: `t` is the tangent or
// the cotangent, and `y` the result. Where the derivative is not defined, the value is PyTorch's.
//
// A slope such as 1 / x² leaves the dtype's range long before x does, while `t` often makes up for it, as in
// log(1 / x). So such a slope is never formed: `t` takes its factors one at a time.
#include <lamina/autograd/rules/incomplete_gamma.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>
#include <complex>
#include <numbers>

namespace lamina::internal {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2, std::numbers::sqrt2;

Tensor within_bell(const Tensor& x) { return clamp(x, -kEndOfBell, kEndOfBell); }

Tensor erf_slope(const Tensor& x) { return 2 * inv_sqrtpi * exp(-square(within_bell(x))); }

Tensor silu_curvature(const Tensor& unbounded) {
  const Tensor x = clamp(unbounded, -kEndOfTail, kEndOfTail);
  return sigmoid_slope(x) * (2 - x * tanh(x / 2));
}

Tensor gelu_curvature(const Tensor& x) {
  const Tensor squared = square(within_bell(x));
  return (2 - squared) * exp(-0.5 * squared) * (inv_sqrtpi / sqrt2);
}

Tensor tanh_gelu_curvature(const Tensor& unbounded) {
  const Tensor x = within_bell(unbounded);
  const Tensor cubic = kTanhGeluCubic * square(x);
  const Tensor inner = x * (kTanhGeluLinear + cubic);
  const Tensor inner_slope = kTanhGeluLinear + 3 * cubic;
  return sigmoid_slope(inner) * (2 * inner_slope + 6 * cubic - x * square(inner_slope) * tanh(inner / 2));
}

/// x / length², without overflow.
Tensor over_square(Tensor x, const Tensor& length) { return std::move(x) / length / length; }

Tensor partial(Unary::Function function, Tensor t, const Tensor& x, const Tensor& y) {
  switch (function) {
    case Unary::kNeg: return -std::move(t);
    case Unary::kAbs: return t * sign(x);
    case Unary::kSign:
    case Unary::kFloor:
    case Unary::kCeil:
    case Unary::kTrunc:
    case Unary::kRound: return {};
    case Unary::kSquare: return twice_product(std::move(t), x);
    case Unary::kRelu: return where_positive(std::move(t), y);
    case Unary::kReciprocal: return std::move(t) * y * -y;
    case Unary::kSqrt: return t / (2 * y);
    case Unary::kRsqrt: return std::move(t) * y * (-0.5 * y * y);
    case Unary::kCbrt: return t / (3 * y * y);
    case Unary::kExp: return t * y;
    case Unary::kExp2: return t * (y * ln2);
    case Unary::kExpm1: return t * exp(x);
    case Unary::kLog: return t / x;
    case Unary::kLog2: return t / (x * ln2);
    case Unary::kLog10: return t / x / ln10;
    case Unary::kLog1p: return t / (x + 1);
    case Unary::kSin: return t * cos(x);
    case Unary::kCos: return t * -sin(x);
    case Unary::kTan: return t * (1 + y * y);
    case Unary::kAsin: return is_complex(x.dtype()) ? t / cos(y) : t * rsqrt(one_minus_square(x));
    case Unary::kAcos: return is_complex(x.dtype()) ? t / -sin(y) : t * -rsqrt(one_minus_square(x));
    case Unary::kAtan:
      return is_complex(x.dtype()) ? t / one_minus_square(x * std::complex(0.0, 1.0))
                                   : over_square(std::move(t), hypot(x, 1));
    case Unary::kSinh: return t * cosh(x);
    case Unary::kCosh: return t * sinh(x);
    case Unary::kTanh: return std::move(t) * tanh_slope(x);
    case Unary::kAsinh: return t / (is_complex(x.dtype()) ? cosh(y) : hypot(x, 1));
    case Unary::kAcosh: return is_complex(x.dtype()) ? t / sinh(y) : t / (sqrt(x - 1) * sqrt(x + 1));
    case Unary::kAtanh: return t / one_minus_square(x);
    case Unary::kErf: return t * erf_slope(x);
    case Unary::kErfc: return t * -erf_slope(x);
    case Unary::kErfinv: return t * (exp(y * y) / (2 * inv_sqrtpi));
    case Unary::kLgamma: return t * digamma(x);
    case Unary::kDigamma: return t * nth_digamma(x, 1);
    case Unary::kConjugate: return conj(t);
    case Unary::kNormalQuantile: return t * (exp(y * y / 2) * (sqrt2 / inv_sqrtpi));
    case Unary::kQuantileOfLog: return t * (nth_erfcx(y / -sqrt2, 0) / (sqrt2 * inv_sqrtpi));
    case Unary::kGelu: return times_gelu_slope(std::move(t), x);
    case Unary::kSilu: return std::move(t) * silu_slope(x);
    case Unary::kSigmoid: return std::move(t) * sigmoid_slope(x);
    case Unary::kLog1pExp: return std::move(t) * sigmoid(x);
    case Unary::kOneMinusSquare: return twice_product(std::move(t), -x);
    case Unary::kSigmoidSlope: return t * (y * tanh(-0.5 * x));
    case Unary::kSiluSlope: return t * silu_curvature(x);
    case Unary::kTanhSlope: return t * (-2 * y * tanh(x));
    case Unary::kTanhGelu: return std::move(t) * tanh_gelu_slope(x);
    case Unary::kTanhGeluSlope: return t * tanh_gelu_curvature(x);
  }
  __builtin_unreachable();
}

/// 1 at the origin, where it gives `atan2` a slope of 0.
Tensor nonzero_hypot(const Tensor& a, const Tensor& b) {
  const Tensor length = hypot(a, b);
  return where(eq(length, 0), 1, length);
}

/// The partial derivative by `a` if `first`, and by `b` if not.
Tensor partial(Binary::Function function, bool first, Tensor t, const Tensor& a, const Tensor& b, const Tensor& y) {
  const Tensor& self = first ? a : b;
  const Tensor& other = first ? b : a;
  switch (function) {
    case Binary::kAdd: return t;
    case Binary::kSub: return first ? t : -std::move(t);
    case Binary::kMul: return std::move(t) * other;
    case Binary::kTwiceProduct: return twice_product(std::move(t), other);
    case Binary::kDiv: return first ? std::move(t) / b : std::move(t) / -b * y;
    case Binary::kRemainder: return first ? t : t * -floor_divide(a, b);
    case Binary::kFmod: return first ? t : t * -trunc_divide(a, b);
    case Binary::kAtan2: return t * over_square(first ? b : -a, nonzero_hypot(a, b));
    case Binary::kHypot: return t * over_hypot(self, other);
    case Binary::kOverHypot: return t * (over_hypot(b, a) * (first ? over_hypot(b, a) : -y) / hypot(a, b));
    case Binary::kLogaddexp: return t * sigmoid(where(eq(y, -INFINITY), -INFINITY, self - other));
    case Binary::kXlogy:
      return t * (first ? log(where(eq(a, 0) * (b <= 0), 1, b)) : a / where(eq(a, 0) * eq(b, 0), INFINITY, b));
    case Binary::kPower:
      return t * (first ? b * power(a, where(eq(a, 0) * eq(b, 0), 0, b - 1))
                        : y * log(where(eq(a, 0) * (real(b) >= 0), 1, a)));
    case Binary::kConstantPower: return t * (b * constant_power(a, where(eq(b, 0), 0, b - 1)));
    case Binary::kPolygamma: return t * nth_digamma(a, b + 1);
    case Binary::kSinc: return t * nth_sinc(a, b + 1);
    case Binary::kErfcx: return t * nth_erfcx(a, b + 1);
    case Binary::kI0e: return t * nth_i0e(a, b + 1);
    case Binary::kI1e: return t * nth_i1e(a, b + 1);
    case Binary::kCopysign: return first ? t * (sign(a) * copysign(1, b)) : Tensor();
    case Binary::kXlog1py:
      return t * (first ? log1p(where(eq(a, 0) * (b <= -1), 0, b)) : a / where(eq(a, 0) * eq(b, -1), INFINITY, 1 + b));
    case Binary::kGammaQuantile:
      return t * ((first ? apply_primitive(IncompleteGamma{.upper = true, .order = 1}, a, y) : ones({}, y.dtype())) /
                  gamma_density(0, a, y));
    case Binary::kAtLeast: return where(first ? a >= b : a < b, std::move(t), 0);
    case Binary::kAtMost: return where(first ? a <= b : a > b, std::move(t), 0);
    case Binary::kMaximum: return where(self < other, 0, where(eq(a, b), t / 2, t));
    case Binary::kMinimum: return where(self > other, 0, where(eq(a, b), t / 2, t));
    case Binary::kWherePositive: return first ? where_positive(std::move(t), b) : Tensor();
    case Binary::kGeluSlope: return first ? times_gelu_slope(std::move(t), b) : t * (a * gelu_curvature(b));
    case Binary::kPoissonQuantile:
    case Binary::kFloorDivide:
    case Binary::kTruncDivide:
    case Binary::kEq:
    case Binary::kNe:
    case Binary::kLt:
    case Binary::kLe:
    case Binary::kFoldKey: return {};
  }
  __builtin_unreachable();
}

/// `partial(t)`, which is linear in `t`. Strong zeros need the slope by itself, which is `partial(1)`.
template <class Partial>
Tensor along(Zeros zeros, Tensor t, const Partial& partial) {
  if (!zeros.are_strong) return partial(std::move(t));
  const Tensor slope = partial(ones({}, t.dtype()));
  return slope.defined() ? zeros.chained(t, slope) : slope;
}

TensorList with_result_shape(const Tensor& tangent, const ForwardStep& step) {
  return tangent.defined() ? expand(tangent, step.results[0].shape()) : Tensor();
}

/// Gives each wanted one of two operands, from `first_operand`, its `partial(first, cotangent)`.
template <class Partial>
void pull_back_pair(BackwardStep& step, int first_operand, const Partial& partial) {
  for (int i = first_operand; i < first_operand + 2; ++i) {
    if (!step.wants(i)) continue;
    const bool first = i == first_operand;
    const bool is_needed_again = first && step.wants(i + 1);
    Tensor term = partial(first, is_needed_again ? Tensor(step.cotangent()) : std::move(step.cotangent()));
    if (term.defined()) step.gradient(i).add(sum_to(std::move(term), step.shape(i)));
  }
}

}  // namespace

Tensor add_tangents(Tensor a, Tensor b) {
  if (!a.defined()) return b;
  return b.defined() ? std::move(a) + std::move(b) : a;
}

TensorList jvp_rule(const Unary& p, const ForwardStep& step) {
  if (p.function == Unary::kConjugate) return conj(step.tangents[0]);
  return along(step.zeros, std::move(step.tangents[0]),
               [&](Tensor t) { return partial(p.function, std::move(t), step.operands[0], step.results[0]); });
}

Reads vjp_reads(const Unary& p, int /*operand*/) {
  switch (p.function) {
    case Unary::kConjugate:
    case Unary::kNeg: return kReadsNothing;
    case Unary::kRelu:
    case Unary::kReciprocal:
    case Unary::kSqrt:
    case Unary::kRsqrt:
    case Unary::kCbrt:
    case Unary::kExp:
    case Unary::kExp2:
    case Unary::kTan:
    case Unary::kNormalQuantile:
    case Unary::kQuantileOfLog:
    case Unary::kErfinv: return kReadsResults;
    // Of a complex number on a cut, the result says which side it is on.
    case Unary::kAsin:
    case Unary::kAcos:
    case Unary::kAsinh:
    case Unary::kAcosh:
    case Unary::kSigmoidSlope:
    case Unary::kTanhSlope: return reads_operand(0) | kReadsResults;
    default: return reads_operand(0);
  }
}

void vjp_rule(const Unary& p, BackwardStep& step) {
  // It has no slope to multiply by, which strong zeros would look for.
  if (p.function == Unary::kConjugate) return step.gradient(0).add(conj(step.cotangent()));
  step.gradient(0).add(along(step.zeros, std::move(step.cotangent()), [&](Tensor t) {
    return partial(p.function, std::move(t), step.operand(0), step.result());
  }));
}

TensorList jvp_rule(const Binary& p, const ForwardStep& step) {
  Tensor& da = step.tangents[0];
  Tensor& db = step.tangents[1];
  if (da.defined() && db.defined()) {
    if (p.function == Binary::kSub) return std::move(da) - std::move(db);
    if (p.function == Binary::kMul && !step.zeros.are_strong)
      return apply_primitive(ProductSum{}, std::move(da), step.operands[1], step.operands[0], std::move(db));
  }
  Tensor total;
  for (const int i : {0, 1}) {
    if (!step.tangents[i].defined()) continue;
    Tensor term = along(step.zeros, std::move(step.tangents[i]), [&](Tensor t) {
      return partial(p.function, i == 0, std::move(t), step.operands[0], step.operands[1], step.results[0]);
    });
    total = add_tangents(std::move(total), std::move(term));
  }
  return with_result_shape(total, step);
}

Reads vjp_reads(const Binary& p, int operand) {
  switch (p.function) {
    case Binary::kAdd:
    case Binary::kSub: return kReadsNothing;
    case Binary::kMul:
    case Binary::kTwiceProduct: return reads_operand(1 - operand);
    case Binary::kDiv: return operand == 0 ? reads_operand(1) : reads_operand(1) | kReadsResults;
    case Binary::kWherePositive: return reads_operand(1);
    case Binary::kGammaQuantile:
    case Binary::kOverHypot:
    case Binary::kLogaddexp:
    case Binary::kPower: return reads_operand(0) | reads_operand(1) | kReadsResults;
    default: return reads_operand(0) | reads_operand(1);
  }
}

void vjp_rule(const Binary& p, BackwardStep& step) {
  pull_back_pair(step, 0, [&](bool first, Tensor t) {
    // Summing over what was broadcast first leaves less to negate.
    if (p.function == Binary::kSub) t = sum_to(std::move(t), step.shape(first ? 0 : 1));
    return along(step.zeros, std::move(t), [&](Tensor u) {
      return partial(p.function, first, std::move(u), step.operand(0), step.operand(1), step.result());
    });
  });
}

TensorList jvp_rule(const Where& /*p*/, const ForwardStep& step) {
  const auto tangent = [&](int i) {
    return step.tangents[i].defined() ? Operand(std::move(step.tangents[i])) : Operand(0);
  };
  return with_result_shape(where(step.operands[0], tangent(1), tangent(2)), step);
}

Reads vjp_reads(const Where& /*p*/, int /*operand*/) { return reads_operand(0); }

void vjp_rule(const Where& /*p*/, BackwardStep& step) {
  const Tensor& condition = step.operand(0);
  pull_back_pair(step, 1, [&](bool first, Tensor t) {
    return first ? where(condition, std::move(t), 0) : where(condition, 0, std::move(t));
  });
}

// Each operand multiplies its partner, whose number differs in the last bit.
TensorList jvp_rule(const ProductSum& /*p*/, const ForwardStep& step) {
  Tensor total;
  for (int i = 0; i < 4; ++i) {
    if (step.tangents[i].defined())
      total = add_tangents(std::move(total), step.zeros.chained(step.tangents[i], step.operands[i ^ 1]));
  }
  return with_result_shape(total, step);
}

Reads vjp_reads(const ProductSum& /*p*/, int operand) { return reads_operand(operand ^ 1); }

void vjp_rule(const ProductSum& /*p*/, BackwardStep& step) {
  for (int i = 0; i < 4; ++i) {
    if (step.wants(i))
      step.gradient(i).add(sum_to(step.zeros.chained(step.cotangent(), step.operand(i ^ 1)), step.shape(i)));
  }
}

TensorList jvp_rule(const Cast& p, const ForwardStep& step) { return step.tangents[0].to(p.dtype); }

Reads vjp_reads(const Cast& /*p*/, int /*operand*/) { return kReadsNothing; }

void vjp_rule(const Cast& /*p*/, BackwardStep& step) { step.gradient(0).add(step.cotangent().to(step.dtype(0))); }

}  // namespace lamina::internal
