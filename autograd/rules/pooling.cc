#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>

namespace lamina::internal {

TensorList jvp_rule(const MaxPool& p, const ForwardStep& step) {
  return apply_primitive(SumPool{p.windows, /*transposed=*/false}, step.tangents[0], step.results[1]);
}

Reads vjp_reads(const MaxPool& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const MaxPool& p, BackwardStep& step) {
  step.gradient(0).add(apply_primitive(SumPool{p.windows, /*transposed=*/true}, step.cotangent(), step.result(1)));
}

void vjp_rule(const SumPool& p, BackwardStep& step) {
  TensorList operands = {step.cotangent()};
  if (step.operand_count() > 1) operands.push_back(step.operand(1));
  step.gradient(0).add(std::move(dispatch(SumPool{p.windows, !p.transposed}, operands).front()));
}

}  // namespace lamina::internal
