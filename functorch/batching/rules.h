#pragma once

#include <lamina/autograd/rules/rules.h>
#include <lamina/functorch/examples.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <span>

namespace lamina::internal {

/// A primitive's operands one wrapper down. Those that are `batched` have the batch as dim 0, and at least one is.
struct Batch {
  int64_t size;
  const Examples& examples;
  std::span<Tensor> operands;
  SmallVector<bool, 8> batched;
  /// Set by a rule whose results have no batch dim, being the same for all examples.
  bool results_are_shared = false;

  /// Gives an operand that has no batch dim one of size 1, or one of the batch's size.
  void add_unit_dim(int operand);
  void add_batch_dim(int operand);
};

/// Applies a primitive to every example at once. Each result has the batch as dim 0.
#define LAMINA_DECLARE(P) TensorList batch_rule(const P& p, Batch& batch);
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

/// All the rules that an `Opaque` primitive brings.
class OpaqueRules : public OpaqueDerivatives {
 public:
  virtual TensorList batch(Batch& batch) const = 0;
};

/// Applies a primitive with a new set of `Rules`.
template <std::derived_from<OpaqueRules> Rules, class... Args>
TensorList apply_opaque(std::span<Tensor> operands, Args&&... args) {
  return dispatch(Opaque{Ref<OpaqueBody>::make<Rules>(std::forward<Args>(args)...)}, operands);
}

}  // namespace lamina::internal
