#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/misuse.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <concepts>
#include <utility>
#include <vector>

// A tree is a tensor, or a tuple, pair, array, vector, map, optional or LAMINA_FIELDS struct of trees. Anything else
// inside one is copied through unchanged.
namespace lamina {
namespace internal {

/// The parameter through which a function sees a leaf of a tree.
template <class>
using LeafOf = const Tensor&;

template <class F, class T, class... Others>
consteval bool can_map_leaves() {
  if constexpr (!contains_tensor<T>()) {
    static_assert(kNever<F>, "lamina: tree_map needs a tree that holds tensors. Give a class LAMINA_FIELDS.");
  } else if constexpr (!(std::same_as<T, Others> && ...)) {
    static_assert(kNever<F>, "lamina: tree_map needs trees of one type. Capture anything else in the function.");
  } else if constexpr (can_call<F, LeafOf<T>, LeafOf<Others>...>()) {
    constexpr bool kReturnsTensor = std::is_convertible_v<ResultOf<F, LeafOf<T>, LeafOf<Others>...>, Tensor>;
    static_assert(kReturnsTensor,
                  "lamina: the function of tree_map must return a Tensor. For anything else, loop over tree_leaves.");
    return kReturnsTensor;
  }
  return false;
}

}  // namespace internal

/// The tensors in `tree`, depth first, with a map's in the order of their keys.
template <class T>
std::vector<Tensor> tree_leaves(const T& tree) {
  return internal::FlatTree::of(tree).leaves();
}

/// The inverse of `tree_leaves`: `like` with its tensors replaced by `leaves`, of any shapes and dtypes.
template <class T>
[[nodiscard]] T tree_unflatten(T like, const std::vector<Tensor>& leaves) {
  internal::FlatTree::of(like).assign(leaves);
  return like;
}

/// `tree` with each tensor replaced by `f` of it and of the matching tensors of `others`.
template <class T, class... Others, class F = Tensor (*)(const Tensor&, internal::LeafOf<Others>...)>
[[nodiscard]] T tree_map(F f, T tree, const Others&... others) {
  if constexpr (internal::can_map_leaves<F, T, Others...>()) {
    const auto flat = internal::FlatTree::of(tree);
    [&](const auto&... other) {
      (flat.check_same_structure("tree_map", "the first tree", other, "another"), ...);
      for (size_t i = 0; i < flat.size(); ++i) flat[i] = f(std::as_const(flat[i]), std::as_const(other[i])...);
    }(internal::FlatTree::of(others)...);
  }
  return tree;
}

}  // namespace lamina
