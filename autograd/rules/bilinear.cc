// A bilinear primitive is linear in each operand, and its transposes are of its own kind.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina::internal {
namespace {

Tensor product_rule(Primitive p, const ForwardStep& step) {
  const auto term = [&](const Tensor& a, const Tensor& b) {
    return a.defined() && b.defined() ? apply_primitive(p, a, b) : Tensor();
  };
  return add_tangents(term(step.tangents[0], step.operands[1]), term(step.operands[0], step.tangents[1]));
}

}  // namespace

TensorList jvp_rule(const Contract& p, const ForwardStep& step) { return product_rule(p, step); }

Reads vjp_reads(const Contract& /*p*/, int operand) { return reads_operand(1 - operand); }

void vjp_rule(const Contract& p, BackwardStep& step) {
  const Tensor& t = step.cotangent();
  if (step.wants(0)) step.gradient(0).add(apply_primitive(Contract{p.result, p.rhs, p.lhs}, t, step.operand(1)));
  if (step.wants(1)) step.gradient(1).add(apply_primitive(Contract{p.result, p.lhs, p.rhs}, t, step.operand(0)));
}

TensorList jvp_rule(const Cross& p, const ForwardStep& step) { return product_rule(p, step); }

Reads vjp_reads(const Cross& /*p*/, int operand) { return reads_operand(1 - operand); }

void vjp_rule(const Cross& p, BackwardStep& step) {
  const Tensor& t = step.cotangent();
  if (step.wants(0)) step.gradient(0).add(sum_to(apply_primitive(p, step.operand(1), t), step.shape(0)));
  if (step.wants(1)) step.gradient(1).add(sum_to(apply_primitive(p, t, step.operand(0)), step.shape(1)));
}

TensorList jvp_rule(const Convolution& p, const ForwardStep& step) { return product_rule(p, step); }

Reads vjp_reads(const Convolution& /*p*/, int operand) { return reads_operand(1 - operand); }

// The cotangent takes the result's place among the three parts, and each operand is computed from the other two.
void vjp_rule(const Convolution& p, BackwardStep& step) {
  for (const int i : {0, 1}) {
    if (!step.wants(i)) continue;
    std::array operands = {step.cotangent(), step.operand(1 - i)};
    if (p.part_of(1 - i) < p.result) std::swap(operands[0], operands[1]);
    step.gradient(i).add(std::move(dispatch(Convolution{p.part_of(i), p.windows, p.groups}, operands).front()));
  }
}

}  // namespace lamina::internal
