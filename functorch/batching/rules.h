#pragma once

#include <lamina/functorch/levels/examples.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/primitives/primitive.h>

#include <lamina/tensor/graph/flags.h>
#include <span>

namespace lamina::internal {

/// A primitive's operands one wrapper down. Those that are `batched` have the batch as dim 0, and at least one is.
struct Batch {
  int64_t size;
  const Examples& examples;
  std::span<Tensor> operands;
  SmallVector<bool, 8> batched;
  /// Which results have a batch dim. A rule sets this only if some lack one, being the same for all examples.
  Flags batched_results{};

  /// `batched`, for the operands from `first` on.
  Flags batched_from(int first) const { return Flags(batched.begin() + first, batched.end()); }

  /// Gives an operand that has no batch dim one of size 1, or one of the batch's size.
  void add_unit_dim(int operand);
  void add_batch_dim(int operand);
  /// `add_batch_dim` for every operand.
  void add_batch_dims();
};

/// Applies a primitive to every example at once. Each result has the batch as dim 0.
#define LAMINA_DECLARE(P) TensorList batch_rule(const P& p, Batch& batch);
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::internal
