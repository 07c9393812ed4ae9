#pragma once

#include <lamina/tensor/ops/operand.h>
#include <lamina/transforms/tree/flat_tree.h>

// Norms and clipping of trees whose tensors hold examples along dim 0, as the result of `vmap(grad(f))` does. An
// example's norm is the Euclidean norm of its slices of all the tensors together. `max_norm` is a number or a 0-d
// tensor.
namespace lamina {
namespace internal {

Tensor norms_of_examples(const FlatTree& tree);
void clip_examples(const FlatTree& tree, const Operand& max_norm);
void sum_clipped_examples(const FlatTree& tree, const Operand& max_norm);
/// The sum of the examples, each times `max_norm` / (its norm + `stabilizer`).
void sum_normalized_examples(const FlatTree& tree, double max_norm, double stabilizer);

template <class T>
FlatTree batched_leaves(const T& tree) {
  static_assert(contains_tensor<T>(), "lamina: per-example norms and clipping need a tree that holds tensors.");
  return FlatTree::of(tree);
}

}  // namespace internal

/// A vector with the norm of each example. The derivative of a norm that is 0 is 0.
template <class T>
Tensor per_example_norms(const T& tree) {
  return internal::norms_of_examples(internal::batched_leaves(tree));
}

/// `tree`, with each example whose norm is above `max_norm` scaled down to that norm. One whose norm is NaN or
/// infinite becomes 0, since anything else would give it away.
template <class T>
[[nodiscard]] T clip_per_example(T tree, const Operand& max_norm) {
  internal::clip_examples(internal::batched_leaves(tree), max_norm);
  return tree;
}

/// The sum over the examples of `clip_per_example`, without making the clipped copies.
template <class T>
[[nodiscard]] T clipped_sum(T tree, const Operand& max_norm) {
  internal::sum_clipped_examples(internal::batched_leaves(tree), max_norm);
  return tree;
}

}  // namespace lamina
