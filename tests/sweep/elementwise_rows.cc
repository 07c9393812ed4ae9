#include "sweep/row.h"

namespace lamina::test {
namespace {

/// The compound assignments, on a tensor whose memory they may reuse.
Tensor accumulate(const Tensor& a, const Tensor& b) {
  Tensor total = sin(a);
  total += b;
  total *= b;
  total -= a;
  total /= 2 + cos(b);
  return total;
}

const Rows kRows = {
    {"neg", OP(neg(x[0])), {real({2, 3})}},
    {"abs", OP(abs(x[0])), {real({2, 3})}},
    {"sign", OP(sign(x[0])), {real({2, 3})}},
    {"square", OP(square(x[0])), {real({2, 3})}},
    {"floor", OP(floor(x[0])), {real({2, 3})}},
    {"ceil", OP(ceil(x[0])), {real({2, 3})}},
    {"trunc", OP(trunc(x[0])), {real({2, 3})}},
    {"round", OP(round(x[0])), {real({2, 3})}},
    {"exp", OP(exp(x[0])), {real({2, 3})}},
    {"exp2", OP(exp2(x[0])), {real({2, 3})}},
    {"expm1", OP(expm1(x[0])), {real({2, 3})}},
    {"sin", OP(sin(x[0])), {real({2, 3})}},
    {"cos", OP(cos(x[0])), {real({2, 3})}},
    {"atan", OP(atan(x[0])), {real({2, 3})}},
    {"sinh", OP(sinh(x[0])), {real({2, 3})}},
    {"cosh", OP(cosh(x[0])), {real({2, 3})}},
    {"tanh", OP(tanh(x[0])), {real({2, 3})}},
    {"asinh", OP(asinh(x[0])), {real({2, 3})}},
    {"erf", OP(erf(x[0])), {real({2, 3})}},
    {"erfc", OP(erfc(x[0])), {real({2, 3})}},
    {"sigmoid", OP(sigmoid(x[0])), {real({2, 3})}},
    {"relu", OP(relu(x[0])), {real({2, 3})}},
    {"reciprocal", OP(reciprocal(x[0])), {positive({2, 3})}},
    {"sqrt", OP(sqrt(x[0])), {positive({2, 3})}},
    {"rsqrt", OP(rsqrt(x[0])), {positive({2, 3})}},
    {"cbrt", OP(cbrt(x[0])), {positive({2, 3})}},
    {"log", OP(log(x[0])), {positive({2, 3})}},
    {"log2", OP(log2(x[0])), {positive({2, 3})}},
    {"log10", OP(log10(x[0])), {positive({2, 3})}},
    {"log1p", OP(log1p(x[0])), {positive({2, 3})}},
    {"tan", OP(tan(x[0])), {between(-0.9, 0.9, {2, 3})}},
    {"asin", OP(asin(x[0])), {between(-0.9, 0.9, {2, 3})}},
    {"acos", OP(acos(x[0])), {between(-0.9, 0.9, {2, 3})}},
    {"atanh", OP(atanh(x[0])), {between(-0.9, 0.9, {2, 3})}},
    {"acosh", OP(acosh(x[0])), {between(1.2, 3, {2, 3})}},
    {"cbrt", OP(cbrt(x[0])), {between(-2, -0.3, {3})}},
    {"sin", OP(sin(x[0])), {real({})}},
    {"exp", OP(exp(x[0])), {real({0, 2})}},
    {"exp", OP(exp(x[0])), {integers(-3, 4, {3})}},
    {"abs", OP(abs(x[0])), {integers(-3, 4, {3}, kInt32)}},
    {"neg", OP(-x[0]), {real({3})}},

    {"add", OP(add(x[0], x[1])), {real({2, 3}), real({2, 3})}},
    {"add", OP(add(x[0], x[1])), {real({2, 1}), real({3})}},
    {"sub", OP(sub(x[0], x[1])), {real({2, 3}), real({2, 3})}},
    {"sub", OP(sub(x[0], x[1])), {real({2, 1}), real({3})}},
    {"mul", OP(mul(x[0], x[1])), {real({2, 3}), real({2, 3})}},
    {"mul", OP(mul(x[0], x[1])), {real({2, 1}), real({3})}},
    {"maximum", OP(maximum(x[0], x[1])), {real({2, 3}), real({2, 3})}},
    {"maximum", OP(maximum(x[0], x[1])), {real({2, 1}), real({3})}},
    {"minimum", OP(minimum(x[0], x[1])), {real({2, 3}), real({2, 3})}},
    {"minimum", OP(minimum(x[0], x[1])), {real({2, 1}), real({3})}},
    {"add", OP(x[0] + x[1]), {real({}), real({2, 3})}},
    {"add", OP(x[0] + x[1]), {real({3}), integers(-3, 4, {2, 1})}},
    {"add", OP(x[0] + x[1]), {boolean({3}), boolean({3})}},
    {"add", OP(accumulate(x[0], x[1])), {real({3}), real({2, 3})}},
    {"add", OP(accumulate(x[0], x[1])), {real({2, 3}), real({3})}},
    {"sub", OP(2 - x[0] - 0.5), {real({3})}},
    {"mul", OP(x[0] * x[0] * x[1]), {real({2, 3}), real({})}},
    {"mul", OP(x[0] * x[1]), {integers(0, 9, {3}, kUInt8), integers(-3, 4, {})}},
    {"div", OP(div(x[0], x[1])), {real({2, 3}), positive({2, 3})}},
    {"div", OP(x[0] / x[1]), {real({2, 1}), positive({3})}},
    {"div", OP(2 / x[0] / 3.0), {positive({3})}},
    {"div", OP(x[0] / x[1]), {integers(-5, 6, {3}), integers(1, 5, {})}},
    {"maximum", OP(maximum(x[0], 0.5)), {real({4})}},
    {"minimum", OP(minimum(0, x[0])), {real({4})}},

    {"eq", OP(eq(x[0], x[1])), {index_below(3, {2, 1}), index_below(3, {3})}},
    {"ne", OP(ne(x[0], x[1])), {index_below(3, {2, 1}), index_below(3, {3})}},
    {"lt", OP(lt(x[0], x[1])), {index_below(3, {2, 1}), index_below(3, {3})}},
    {"le", OP(le(x[0], x[1])), {index_below(3, {2, 1}), index_below(3, {3})}},
    {"gt", OP(gt(x[0], x[1])), {index_below(3, {2, 1}), index_below(3, {3})}},
    {"ge", OP(ge(x[0], x[1])), {index_below(3, {2, 1}), index_below(3, {3})}},
    {"lt", OP(x[0] < x[1]), {real({2, 3}), real({})}},
    {"ge", OP(x[0] * (x[0] >= 0.5)), {real({4})}},
    {"isclose", OP(isclose(x[0], x[1], {.atol = 1})), {real({2, 3}), real({3})}},
    {"where", OP(where(x[0], x[1], x[2])), {boolean({2, 3}), real({2, 3}), real({2, 3})}},
    {"where", OP(where(x[0], x[1], x[2])), {boolean({2, 1}), real({3}), real({})}},
    {"where", OP(where(x[0] > 0, sin(x[0]), 2)), {real({4})}},
    {"where", OP(where(x[0], 1, x[1])), {boolean({}), real({3})}},
    {"detach", OP(x[0] * detach(x[0])), {real({3})}, kByDefinition},
    {"to", OP(x[0].to(kFloat32)), {real({3})}, kByDefinition},
    {"to", OP(x[0].to(kFloat64)), {real({3})}},
    {"to", OP(x[0] * x[0].to(kInt64)), {real({3})}},
    {"to", OP(x[0].to(kBool)), {index_below(2, {3})}},
    {"zeros_like", OP(zeros_like(x[0])), {real({2, 3})}},
    {"ones_like", OP(ones_like(x[0]) + x[0]), {real({})}},
    {"full_like", OP(full_like(x[0], 3) * x[0]), {real({3})}},
};

}  // namespace
}  // namespace lamina::test
