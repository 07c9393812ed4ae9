#pragma once

#include <lamina/functorch/bodies/custom_rules.h>

namespace lamina::internal {

/// The transpose of `rule`, a function of tensors like `domain`, applied to `directions`. One derivative rule is
/// derived from the other in this way, so that both modes agree on what the user defined. A rule that is not linear has
/// no transpose, and is an error with the message `refusal`.
Tensors transpose_rule(const LeafFunction& rule, const Tensors& domain, const Flags& wanted, const Tensors& directions,
                       const std::string& refusal);

}  // namespace lamina::internal
