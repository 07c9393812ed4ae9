#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <cstdint>

// Randomness from a cryptographic generator, for mechanisms of your own. Each call takes a new key from the operating
// system, so `manual_seed` has no effect. Neither can be called inside a transform, and neither is accounted for.
namespace lamina {
namespace internal {

/// Refuses a call inside a transform, which could repeat a draw or undo its rounding.
void check_outside_transforms();

/// Refuses tensors that `compile` is tracing, or that have no elements.
Tensors plain_values(Tensors tensors);

void add_secure_noise(const FlatTree& tree, double deviation);

}  // namespace internal

namespace privacy {

/// The int64 indices below `count`, in order, each taken with probability exactly `rate`.
Tensor poisson_sample(int64_t count, double rate);

/// `tree` with Gaussian noise added to each element, and rounded so that its last bits give nothing away.
template <class T>
[[nodiscard]] T add_noise(T tree, double deviation) {
  static_assert(internal::contains_tensor<T>(), "lamina: add_noise needs a tree that holds tensors.");
  internal::add_secure_noise(internal::FlatTree::of(tree), deviation);
  return tree;
}

}  // namespace privacy
}  // namespace lamina
