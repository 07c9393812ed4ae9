// An elementwise function's Jacobian is diagonal, so one partial derivative serves both modes: `t` is the tangent or
// the cotangent, and `y` the result. Where the derivative is not defined, the value is PyTorch's.
#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/rules/strong_zeros.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <numbers>

namespace lamina::internal {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::ln10, std::numbers::ln2, std::numbers::sqrt2;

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
    case Unary::kReciprocal: return t * -(y * y);
    case Unary::kSqrt: return t / (2 * y);
    case Unary::kRsqrt: return t * (-0.5 * y * y * y);
    case Unary::kCbrt: return t / (3 * y * y);
    case Unary::kExp: return t * y;
    case Unary::kExp2: return t * (y * ln2);
    case Unary::kExpm1: return t * exp(x);
    case Unary::kLog: return t / x;
    case Unary::kLog2: return t / (x * ln2);
    case Unary::kLog10: return t / (x * ln10);
    case Unary::kLog1p: return t / (x + 1);
    case Unary::kSin: return t * cos(x);
    case Unary::kCos: return t * -sin(x);
    case Unary::kTan: return t * (1 + y * y);
    case Unary::kAsin: return t * rsqrt((1 - x) * (1 + x));
    case Unary::kAcos: return t * -rsqrt((1 - x) * (1 + x));
    case Unary::kAtan: return t / (1 + x * x);
    case Unary::kSinh: return t * cosh(x);
    case Unary::kCosh: return t * sinh(x);
    case Unary::kTanh: return times_tanh_slope(std::move(t), y);
    case Unary::kAsinh: return t * rsqrt(x * x + 1);
    case Unary::kAcosh: return t * rsqrt((x - 1) * (x + 1));
    case Unary::kAtanh: return t / ((1 - x) * (1 + x));
    case Unary::kErf: return t * (2 * inv_sqrtpi * exp(-(x * x)));
    case Unary::kErfc: return t * (-2 * inv_sqrtpi * exp(-(x * x)));
    case Unary::kErfinv: return t * (exp(y * y) / (2 * inv_sqrtpi));
    case Unary::kLgamma: return t * digamma(x);
    case Unary::kDigamma: return t * polygamma(x, 1);
    case Unary::kGelu: return times_gelu_slope(std::move(t), x);
    case Unary::kSilu: return t * (sigmoid(x) * (1 + x * sigmoid(-x)));
    case Unary::kSigmoid: return t * ((1 - y) * y);
  }
  __builtin_unreachable();
}

/// x / length², without overflow, and 0 at the origin.
Tensor over_square(const Tensor& x, const Tensor& length) {
  const Tensor divisor = where(eq(length, 0), 1, length);
  return x / divisor / divisor;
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
    case Binary::kDiv: return first ? std::move(t) / b : t * -(y / b);
    case Binary::kRemainder: return first ? t : t * -floor_divide(a, b);
    case Binary::kFmod: return first ? t : t * -trunc_divide(a, b);
    case Binary::kAtan2: return t * over_square(first ? b : -a, hypot(a, b));
    case Binary::kHypot: return t * (self / y);
    case Binary::kLogaddexp: return t * sigmoid(self - other);
    case Binary::kXlogy: return t * (first ? log(where(eq(a, 0) * (b <= 0), 1, b)) : a / b);
    case Binary::kPower:
      return t *
             (first ? b * power(a, where(eq(a, 0) * eq(b, 0), 0, b - 1)) : y * log(where(eq(a, 0) * (b >= 0), 1, a)));
    case Binary::kConstantPower: return t * (b * constant_power(a, where(eq(b, 0), 0, b - 1)));
    case Binary::kPolygamma: return t * polygamma(a, b + 1);
    case Binary::kAtLeast: return where(first ? a >= b : a < b, std::move(t), 0);
    case Binary::kAtMost: return where(first ? a <= b : a > b, std::move(t), 0);
    case Binary::kMaximum: return where(self < other, 0, where(eq(a, b), t / 2, t));
    case Binary::kMinimum: return where(self > other, 0, where(eq(a, b), t / 2, t));
    case Binary::kWherePositive: return first ? where_positive(std::move(t), b) : Tensor();
    case Binary::kTanhSlope: return first ? times_tanh_slope(std::move(t), b) : t * (-2 * a * b);
    case Binary::kGeluSlope:
      return first ? times_gelu_slope(std::move(t), b)
                   : t * (a * (2 - b * b) * exp(-0.5 * (b * b)) * (inv_sqrtpi / sqrt2));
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

Tensor partial(const Tensor& condition, bool first, Tensor t) {
  return first ? where(condition, std::move(t), 0) : where(condition, 0, std::move(t));
}

/// `partial(t)`, which is linear in `t`.
template <class Partial>
Tensor along(Tensor t, const Partial& partial) {
  if (!zeros_are_strong) return partial(std::move(t));
  const Tensor slope = partial(ones({}, t.dtype()));
  return slope.defined() ? t * muted(slope, t) : slope;
}

Tensor times(const Tensor& t, const Tensor& factor) { return t * muted(factor, t); }

TensorList with_result_shape(const Tensor& tangent, const ForwardStep& step) {
  return tangent.defined() ? expand(tangent, step.results[0].shape()) : Tensor();
}

/// Gives each wanted one of two operands, from `first_operand`, its `partial(first, cotangent)`.
template <class Partial>
void pull_back_pair(BackwardStep& step, int first_operand, const Partial& partial) {
  for (int i = first_operand; i < first_operand + 2; ++i) {
    if (!step.wants(i)) continue;
    const bool first = i == first_operand;
    Tensor term = partial(first, first && step.wants(i + 1) ? Tensor(step.cotangent()) : std::move(step.cotangent()));
    if (term.defined()) step.gradient(i).add(sum_to(std::move(term), step.shape(i)));
  }
}

}  // namespace

Tensor add_tangents(Tensor a, Tensor b) {
  if (!a.defined()) return b;
  return b.defined() ? std::move(a) + std::move(b) : a;
}

TensorList jvp_rule(const Unary& p, const ForwardStep& step) {
  return along(std::move(step.tangents[0]),
               [&](Tensor t) { return partial(p.function, std::move(t), step.operands[0], step.results[0]); });
}

Reads vjp_reads(const Unary& p, int /*operand*/) {
  switch (p.function) {
    case Unary::kNeg: return kReadsNothing;
    case Unary::kRelu:
    case Unary::kReciprocal:
    case Unary::kSqrt:
    case Unary::kRsqrt:
    case Unary::kCbrt:
    case Unary::kExp:
    case Unary::kExp2:
    case Unary::kTan:
    case Unary::kTanh:
    case Unary::kErfinv:
    case Unary::kSigmoid: return kReadsResults;
    default: return reads_operand(0);
  }
}

void vjp_rule(const Unary& p, BackwardStep& step) {
  step.gradient(0).add(along(std::move(step.cotangent()), [&](Tensor t) {
    return partial(p.function, std::move(t), step.operand(0), step.result());
  }));
}

TensorList jvp_rule(const Binary& p, const ForwardStep& step) {
  if (Tensor& da = step.tangents[0], &db = step.tangents[1]; da.defined() && db.defined()) {
    if (p.function == Binary::kSub) return std::move(da) - std::move(db);
    if (p.function == Binary::kMul && !zeros_are_strong)
      return apply_primitive(ProductSum{}, std::move(da), step.operands[1], step.operands[0], std::move(db));
  }
  Tensor total;
  for (const int i : {0, 1}) {
    if (!step.tangents[i].defined()) continue;
    Tensor term = along(std::move(step.tangents[i]), [&](Tensor t) {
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
    case Binary::kHypot:
    case Binary::kPower: return reads_operand(0) | reads_operand(1) | kReadsResults;
    default: return reads_operand(0) | reads_operand(1);
  }
}

void vjp_rule(const Binary& p, BackwardStep& step) {
  pull_back_pair(step, 0, [&](bool first, Tensor t) {
    // Summing over what was broadcast first leaves less to negate.
    if (p.function == Binary::kSub) t = sum_to(std::move(t), step.shape(first ? 0 : 1));
    return along(std::move(t), [&](Tensor u) {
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
  pull_back_pair(step, 1, [&](bool first, Tensor t) { return partial(step.operand(0), first, std::move(t)); });
}

// Each operand multiplies its partner, whose number differs in the last bit.
TensorList jvp_rule(const ProductSum& /*p*/, const ForwardStep& step) {
  Tensor total;
  for (int i = 0; i < 4; ++i) {
    if (step.tangents[i].defined())
      total = add_tangents(std::move(total), times(step.tangents[i], step.operands[i ^ 1]));
  }
  return with_result_shape(total, step);
}

Reads vjp_reads(const ProductSum& /*p*/, int operand) { return reads_operand(operand ^ 1); }

void vjp_rule(const ProductSum& /*p*/, BackwardStep& step) {
  for (int i = 0; i < 4; ++i) {
    if (step.wants(i)) step.gradient(i).add(sum_to(times(step.cotangent(), step.operand(i ^ 1)), step.shape(i)));
  }
}

TensorList jvp_rule(const Cast& p, const ForwardStep& step) { return step.tangents[0].to(p.dtype); }

Reads vjp_reads(const Cast& /*p*/, int /*operand*/) { return kReadsNothing; }

void vjp_rule(const Cast& /*p*/, BackwardStep& step) { step.gradient(0).add(step.cotangent().to(step.dtype(0))); }

}  // namespace lamina::internal
