#pragma once

#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/recording.h>
#include <lamina/transforms/tree/tree.h>
#include <lamina/transforms/vmap.h>

#include <bit>
#include <optional>
#include <tuple>
#include <utility>

namespace lamina {
namespace internal {

/// The argument numbers given to a transform.
template <int... kPositions>
struct Positions {
  static_assert(((kPositions >= 0 && kPositions < 64) && ...), "lamina: argument numbers run from 0 to 63.");
  static constexpr ArgumentSet kSet = ((ArgumentSet{1} << kPositions) | ...);
  static_assert(std::popcount(kSet) == sizeof...(kPositions), "lamina: an argument number is listed twice.");

  template <class... Args>
  static constexpr void check() {
    constexpr bool kPresent = ((kPositions < static_cast<int>(sizeof...(Args))) && ...);
    static_assert(kPresent, "lamina: the call has too few arguments for the argument numbers being differentiated.");
    if constexpr (kPresent) {
      static_assert((contains_tensor<std::tuple_element_t<kPositions, std::tuple<Args...>>>() && ...),
                    "lamina: cannot differentiate by an argument that holds no tensor. Pass a number as tensor(x).");
    }
  }

  /// The chosen argument, or a tuple of them.
  template <class Held>
  static auto pick(Held&& arguments) {
    if constexpr (sizeof...(kPositions) == 1) {
      return std::forward<Held>(arguments).template get<kPositions...>();
    } else {
      // Each `get` moves from a different argument.
      return std::make_tuple(static_cast<Held&&>(arguments).template get<kPositions>()...);
    }
  }
};

/// No numbers mean argument 0.
template <>
struct Positions<> : Positions<0> {};

template <class Result>
ResultTrees trees_of(Result& result) {
  return {FlatTree::of(value_part(result)), aux_part(result)};
}

template <class F, class Chosen, bool kWithValue>
class Differentiated {
 public:
  explicit Differentiated(F f) : f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    Chosen::template check<Args...>();
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    using Result = decltype(arguments.call(f_));
    static_assert(std::same_as<ValuePart<Result>, Tensor>,
                  "lamina: grad needs a function that returns one Tensor. Return WithAux{value, extras} to get more "
                  "back, or use vjp or jacrev.");
    std::optional<Result> result;
    run_grad(kWithValue ? "value_and_grad" : "grad", arguments.trees(), Chosen::kSet, mapped_rank(f_),
             [&] { return trees_of(result.emplace(arguments.call(f_))); });
    if constexpr (kWithValue) {
      return std::pair(std::move(result).value(), Chosen::pick(std::move(arguments)));
    } else {
      return with_aux_of(Chosen::pick(std::move(arguments)), std::move(result).value());
    }
  }

 private:
  mutable F f_;
};

}  // namespace internal

/// The gradient of `f`, which returns a scalar, by argument 0. `grad<1>(f)` is by argument 1, and `grad<0, 2>(f)` gives
/// a tuple. A gradient has the type, shapes and dtypes of its argument.
///
/// If `f` is the result of `vmap`, this is the gradient of the sum over the examples. If `f` returns
/// `WithAux{value, aux}`, this returns `WithAux{gradient, aux}`.
template <int... kArguments, class F = internal::TensorFunction>
auto grad(F f) {
  return internal::Differentiated<F, internal::Positions<kArguments...>, false>(std::move(f));
}

/// Like `grad`, but returns the pair of what `f` returned and the gradient.
template <int... kArguments, class F = internal::TensorFunction>
auto value_and_grad(F f) {
  return internal::Differentiated<F, internal::Positions<kArguments...>, true>(std::move(f));
}

}  // namespace lamina
