// A bilinear primitive is linear in each operand, and its transposes are of its own kind.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/dispatch.h>

namespace lamina::internal {

TensorList jvp_rule(const Contract& p, const ForwardStep& step) {
  const auto term = [&](const Tensor& a, const Tensor& b) {
    return a.defined() && b.defined() ? apply_primitive(p, a, b) : Tensor();
  };
  return add_tangents(term(step.tangents[0], step.operands[1]), term(step.operands[0], step.tangents[1]));
}

Reads vjp_reads(const Contract& /*p*/, int operand) { return reads_operand(1 - operand); }

void vjp_rule(const Contract& p, BackwardStep& step) {
  const Tensor& t = step.cotangent();
  if (step.wants(0)) step.gradient(0).add(apply_primitive(Contract{p.result, p.rhs, p.lhs}, t, step.operand(1)));
  if (step.wants(1)) step.gradient(1).add(apply_primitive(Contract{p.result, p.lhs, p.rhs}, t, step.operand(0)));
}

}  // namespace lamina::internal
