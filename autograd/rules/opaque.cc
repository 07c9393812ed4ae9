#include <lamina/autograd/rules/rules.h>

namespace lamina::internal {
namespace {

const OpaqueDerivatives& rules_of(const Opaque& p) { return static_cast<const OpaqueDerivatives&>(*p.body); }

}  // namespace

TensorList jvp_rule(const Opaque& p, const ForwardStep& step) { return rules_of(p).jvp(step); }

Reads vjp_reads(const Opaque& p, int /*operand*/) { return rules_of(p).reads(); }

void vjp_rule(const Opaque& p, BackwardStep& step) { rules_of(p).vjp(step); }

}  // namespace lamina::internal
