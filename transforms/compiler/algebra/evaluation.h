#pragma once

#include <lamina/transforms/compiler/algebra/expansion.h>

namespace lamina::internal {

/// Adds nodes that compute the sum of `terms`, each in its cheapest order, as a tensor of this type.
ValueId evaluate_terms(Rewriter& rewriter, const Terms& terms, const TensorType& type);

}  // namespace lamina::internal
