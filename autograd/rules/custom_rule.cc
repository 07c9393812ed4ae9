#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/graph/rules.h>

namespace lamina::internal {

TensorList jvp_rule(const CustomRule& p, const ForwardStep& step) { return p.rules->jvp(step); }

Reads vjp_reads(const CustomRule& p, int /*operand*/) { return p.rules->reads(); }

void vjp_rule(const CustomRule& p, BackwardStep& step) { p.rules->vjp(step); }

}  // namespace lamina::internal
