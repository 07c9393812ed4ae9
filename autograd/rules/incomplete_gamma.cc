#include <lamina/autograd/rules/incomplete_gamma.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>

namespace lamina::internal {
namespace {

Tensor slope_of(const IncompleteGamma& p, int operand, const Tensor& a, const Tensor& x) {
  if (operand == 1) return (p.upper ? -1 : 1) * gamma_density(p.order, a, x);
  if (p.order == IncompleteGamma::kHighestOrder) fail("has derivatives by `a` only up to order ", p.order, ".");
  return apply_primitive(IncompleteGamma{p.upper, p.order + 1}, a, x);
}

}  // namespace

// The terms of its logarithm nearly cancel where `a` is large, so it takes float64.
Tensor gamma_density(int order, const Tensor& a, const Tensor& x) {
  const Tensor shape = a.to(kFloat64);
  const Tensor at_zero = eq(x, 0);
  const Tensor at_end = eq(x, INFINITY);
  const Tensor point = where(at_zero | at_end, 1, x.to(kFloat64));
  // Near 0, derivatives of the logarithm by x would cancel, and those of a power do not.
  const Tensor is_small = point < 1;
  Tensors derivatives = {power(where(is_small, point, 1), shape - 1) *
                         exp((shape - 1) * log(where(is_small, 1, point)) - point - lgamma(shape))};
  for (int n = 0; n < order; ++n) {
    Tensor next = derivatives[n] * (log(point) - digamma(shape));
    double binomial = 1;
    for (int k = 1; k <= n; ++k) {
      binomial = binomial * (n - k + 1) / k;
      next -= binomial * nth_digamma(shape, k) * derivatives[n - k];
    }
    derivatives.push_back(std::move(next));
  }
  // A power has the right slopes by x at 0. Those by `a` are 0 there, or do not exist.
  const Tensor edge = where(at_zero, x.to(kFloat64), 1);
  const Tensor fixed = detach(shape);
  const Tensor near_zero = order == 0 ? constant_power(edge, fixed - 1) * exp(-edge - lgamma(fixed))
                                      : where(fixed > 1, 0, full({}, NAN, kFloat64));
  return where(at_zero, near_zero, where(at_end, 0, derivatives.back())).to(a.dtype());
}

TensorList jvp_rule(const IncompleteGamma& p, const ForwardStep& step) {
  Tensor total;
  for (const int i : {0, 1}) {
    if (!step.tangents[i].defined()) continue;
    const Tensor slope = slope_of(p, i, step.operands[0], step.operands[1]);
    total = add_tangents(std::move(total), step.zeros.chained(step.tangents[i], slope));
  }
  return total;
}

Reads vjp_reads(const IncompleteGamma& /*p*/, int /*operand*/) { return kReadsAllOperands; }

void vjp_rule(const IncompleteGamma& p, BackwardStep& step) {
  for (const int i : {0, 1}) {
    if (!step.wants(i)) continue;
    const Tensor slope = slope_of(p, i, step.operand(0), step.operand(1));
    step.gradient(i).add(sum_to(step.zeros.chained(step.cotangent(), slope), step.shape(i)));
  }
}

}  // namespace lamina::internal
