#pragma once

#include <lamina/transforms/misuse.h>
#include <lamina/transforms/tree/flat_tree.h>

// A tree as one long vector, without making that.
namespace lamina {
namespace internal {

Tensor dot_of_trees(const FlatTree& a, const FlatTree& b);
Tensor norm_of_tree(const FlatTree& tree);

}  // namespace internal

/// The sum of the products of all matching elements, with those of `a` conjugated. Matching tensors must have one
/// shape.
template <class T>
Tensor tree_dot(const T& a, const T& b) {
  static_assert(internal::contains_tensor<T>(), "lamina: tree_dot needs trees that hold tensors.");
  return internal::dot_of_trees(internal::FlatTree::of(a), internal::FlatTree::of(b));
}

/// The Euclidean norm of all the elements. No square overflows.
template <class T>
Tensor tree_norm(const T& tree) {
  static_assert(internal::contains_tensor<T>(), "lamina: tree_norm needs a tree that holds tensors.");
  return internal::norm_of_tree(internal::FlatTree::of(tree));
}

}  // namespace lamina
