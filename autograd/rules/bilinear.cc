// A bilinear primitive is linear in each operand, and its transposes are of its own kind.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina::internal {
namespace {

/// The signs in a cross product would spoil the counting of terms in `muted_product`, so its terms are written out.
Tensor cross_product(Zeros zeros, const Cross& p, const Tensor& a, const Tensor& b) {
  if (!zeros.are_strong) return apply_primitive(p, a, b);
  return zeros.chained(roll(a, 2, p.dim), roll(b, 1, p.dim)) - zeros.chained(roll(a, 1, p.dim), roll(b, 2, p.dim));
}

/// `p` on a tangent or cotangent `t` and the other factor, in that order if `t_first`.
Tensor along(Zeros zeros, Primitive p, const Tensor& t, const Tensor& factor, bool t_first = true) {
  if (!t.defined()) return t;
  if (const Cross* cross = p.get_if<Cross>())
    return t_first ? cross_product(zeros, *cross, t, factor) : cross_product(zeros, *cross, factor, t);
  const auto product = [&](const Tensor& u, const Tensor& x) {
    return t_first ? apply_primitive(p, u, x) : apply_primitive(p, x, u);
  };
  return zeros.muted_product(product, t, factor);
}

Tensor product_rule(Primitive p, const ForwardStep& step) {
  return add_tangents(along(step.zeros, p, step.tangents[0], step.operands[1]),
                      along(step.zeros, p, step.tangents[1], step.operands[0], /*t_first=*/false));
}

}  // namespace

TensorList jvp_rule(const Contract& p, const ForwardStep& step) { return product_rule(p, step); }

Reads vjp_reads(const Contract& /*p*/, int operand) { return reads_operand(1 - operand); }

void vjp_rule(const Contract& p, BackwardStep& step) {
  for (const int i : {0, 1}) {
    if (!step.wants(i)) continue;
    const Contract transposed = i == 0 ? Contract{p.result, p.rhs, p.lhs} : Contract{p.result, p.lhs, p.rhs};
    if (step.zeros.are_strong || AnomalyMode::is_on()) {  // Both need each product on its own.
      step.gradient(i).add(along(step.zeros, transposed, step.cotangent(), step.operand(1 - i)));
    } else {
      step.gradient(i).add_product(transposed, step.cotangent(), step.operand(1 - i), numel_of(step.shape(i)));
    }
  }
}

TensorList jvp_rule(const Cross& p, const ForwardStep& step) { return product_rule(p, step); }

Reads vjp_reads(const Cross& /*p*/, int operand) { return reads_operand(1 - operand); }

void vjp_rule(const Cross& p, BackwardStep& step) {
  const Tensor& t = step.cotangent();
  if (step.wants(0)) step.gradient(0).add(sum_to(cross_product(step.zeros, p, step.operand(1), t), step.shape(0)));
  if (step.wants(1)) step.gradient(1).add(sum_to(cross_product(step.zeros, p, t, step.operand(0)), step.shape(1)));
}

TensorList jvp_rule(const Convolution& p, const ForwardStep& step) { return product_rule(p, step); }

Reads vjp_reads(const Convolution& /*p*/, int operand) { return reads_operand(1 - operand); }

// The cotangent takes the result's place among the three parts, and each operand is computed from the other two.
void vjp_rule(const Convolution& p, BackwardStep& step) {
  for (const int i : {0, 1}) {
    if (!step.wants(i)) continue;
    const Convolution part{p.part_of(i), p.windows, p.groups};
    const bool cotangent_comes_first = p.result < p.part_of(1 - i);
    step.gradient(i).add(along(step.zeros, part, step.cotangent(), step.operand(1 - i), cotangent_comes_first));
  }
}

}  // namespace lamina::internal
