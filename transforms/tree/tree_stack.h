#pragma once

#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/outline.h>

#include <initializer_list>
#include <span>
#include <vector>

// Between many trees and one tree of batches, which is what `vmap` takes and returns.
namespace lamina {
namespace internal {

void stack_leaves(std::span<const WholeTree> trees, int dim, const FlatTree& result);
void unstack_leaves(const FlatTree& tree, int dim, std::span<const WholeTree> results);
size_t count_stacked(const FlatTree& tree, int dim);
void check_trees_to_stack(size_t count);

template <class T>
std::vector<WholeTree> flatten_each(const std::vector<T>& trees) {
  std::vector<WholeTree> flat;
  flat.reserve(trees.size());
  for (const T& tree : trees) flat.push_back(WholeTree::of(tree));
  return flat;
}

}  // namespace internal

/// One tree whose tensors are those of `trees`, stacked along a new `dim`. Their other fields must be equal.
template <class T>
T tree_stack(const std::vector<T>& trees, Dim dim = 0) {
  static_assert(internal::contains_tensor<T>(), "lamina: tree_stack needs trees that hold tensors.");
  internal::check_trees_to_stack(trees.size());
  T result = trees.front();
  internal::stack_leaves(internal::flatten_each(trees), dim, internal::FlatTree::of(result));
  return result;
}

/// The same for a list in braces: `tree_stack({a, b})`.
template <class T>
T tree_stack(std::initializer_list<T> trees, Dim dim = 0) {
  return tree_stack(std::vector<T>(trees), dim);
}

/// The inverse of `tree_stack`: a tree for each index along `dim`. Their tensors are views.
template <class T>
std::vector<T> tree_unstack(const T& tree, Dim dim = 0) {
  static_assert(internal::contains_tensor<T>(), "lamina: tree_unstack needs a tree that holds tensors.");
  const auto flat = internal::FlatTree::of(tree);
  std::vector<T> results(internal::count_stacked(flat, dim), tree);
  internal::unstack_leaves(flat, dim, internal::flatten_each(results));
  return results;
}

}  // namespace lamina
