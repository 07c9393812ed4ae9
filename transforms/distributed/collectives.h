#pragma once

#include <lamina/transforms/distributed/communicator.h>
#include <lamina/transforms/tree/flat_tree.h>

// Every rank must make the same calls in the same order, on trees of the same structure, shapes and dtypes. Fields that
// are not tensors stay as they are. A gradient through these is that of the sum of all ranks' losses.
namespace lamina {
namespace internal {

void all_reduce_leaves(const FlatTree& tree, const mpi::Communicator& communicator);
void all_gather_leaves(const FlatTree& tree, const mpi::Communicator& communicator);
void broadcast_leaves(const FlatTree& tree, int root, const mpi::Communicator& communicator);

template <class T>
FlatTree leaves_for_ranks(const T& tree) {
  static_assert(contains_tensor<T>(),
                "lamina: only trees that hold tensors go between ranks. Pass a number as tensor(x).");
  return FlatTree::of(tree);
}

}  // namespace internal

namespace mpi {

/// The sum of each tensor over the ranks. As with `sum`, integers and bools give int64.
template <class T>
[[nodiscard]] T all_reduce(T tree, const Communicator& communicator = {}) {
  internal::all_reduce_leaves(internal::leaves_for_ranks(tree), communicator);
  return tree;
}

/// The tensors of all ranks, stacked in their order along a new dim 0.
template <class T>
[[nodiscard]] T all_gather(T tree, const Communicator& communicator = {}) {
  internal::all_gather_leaves(internal::leaves_for_ranks(tree), communicator);
  return tree;
}

/// The tensors of rank `root`. Those of the other ranks give only their shapes and dtypes.
template <class T>
[[nodiscard]] T broadcast(T tree, int root = 0, const Communicator& communicator = {}) {
  internal::broadcast_leaves(internal::leaves_for_ranks(tree), root, communicator);
  return tree;
}

}  // namespace mpi
}  // namespace lamina
