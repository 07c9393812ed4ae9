#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <type_traits>
#include <utility>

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

namespace internal {

/// The part of a function's result that is differentiated.
template <class Result>
auto& value_part(Result& result) {
  if constexpr (kIsInstance<std::remove_const_t<Result>, WithAux>) {
    return result.value;
  } else {
    return result;
  }
}

template <class Result>
struct ValuePartOf : std::type_identity<Result> {};
template <class Value, class Aux>
struct ValuePartOf<WithAux<Value, Aux>> : std::type_identity<Value> {};
template <class Result>
using ValuePart = ValuePartOf<Result>::type;

/// A function's result: the part to differentiate, and the extras.
struct ResultTrees {
  FlatTree value;
  FlatTree aux{};
};

template <class Result>
ResultTrees trees_of(Result& result) {
  if constexpr (kIsInstance<Result, WithAux>) {
    return {FlatTree::of(result.value), FlatTree::of(result.aux)};
  } else {
    return {FlatTree::of(result)};
  }
}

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
