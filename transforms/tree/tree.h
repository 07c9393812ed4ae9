#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <array>
#include <concepts>
#include <vector>

// A tree is a tensor, or a tuple, pair, array, vector, map, optional or LAMINA_FIELDS struct of trees. Anything else
// inside one is copied through unchanged.
namespace lamina {

/// A result with extras that are returned but not differentiated.
template <class Value, class Aux>
struct WithAux {
  Value value;
  Aux aux;
  LAMINA_FIELDS(value, aux);
};

template <class Value, class Aux>
WithAux(Value, Aux) -> WithAux<Value, Aux>;

/// The tensors in `tree`, depth first, with a map's in the order of their keys.
template <class T>
std::vector<Tensor> tree_leaves(const T& tree) {
  const auto flat = internal::FlatTree::of(tree);
  std::vector<Tensor> leaves;
  leaves.reserve(flat.size());
  for (size_t i = 0; i < flat.size(); ++i) leaves.push_back(flat[i]);
  return leaves;
}

/// `tree` with each tensor replaced by `f` of it and of the matching tensors of `others`.
template <class F = Tensor (*)(const Tensor&), class T, class... Others>
T tree_map(F f, T tree, const Others&... others) {
  static_assert((std::same_as<T, Others> && ...), "lamina: tree_map needs trees of one type.");
  const auto flat = internal::FlatTree::of(tree);
  [&](const auto&... other) {
    (flat.check_same_structure("tree_map", "the first tree", other, "another"), ...);
    for (size_t i = 0; i < flat.size(); ++i) flat[i] = f(std::as_const(flat[i]), std::as_const(other[i])...);
  }(internal::FlatTree::of(others)...);
  return tree;
}

namespace internal {

/// The part of a function's result that is differentiated, and the rest.
template <class Result>
auto& value_part(Result& result) {
  if constexpr (kIsInstance<std::remove_const_t<Result>, WithAux>) {
    return result.value;
  } else {
    return result;
  }
}

template <class Result>
FlatTree aux_part(Result& result) {
  if constexpr (kIsInstance<Result, WithAux>) return FlatTree::of(result.aux);
  return {};
}

template <class Result>
using ValuePart = std::remove_reference_t<decltype(value_part(std::declval<Result&>()))>;

/// `derivative`, together with the extras of `result` if it has any.
template <class Derivative, class Result>
auto with_aux_of(Derivative derivative, Result&& result) {
  if constexpr (kIsInstance<std::remove_cvref_t<Result>, WithAux>) {
    return WithAux{std::move(derivative), std::forward<Result>(result).aux};
  } else {
    return derivative;
  }
}

}  // namespace internal
}  // namespace lamina
