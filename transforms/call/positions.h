#pragma once

#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/tree/differentiable.h>
#include <lamina/transforms/tree/with_aux.h>

#include <bit>
#include <cstdint>
#include <tuple>
#include <utility>

namespace lamina::internal {

/// A bit for each argument that is differentiated.
using ArgumentSet = uint64_t;

constexpr bool has_position(ArgumentSet set, int position) { return position < 64 && (set >> position & 1) != 0; }

/// The argument numbers given to a transform.
template <int... kPositions>
struct Positions {
  static constexpr ArgumentSet set() { return ((ArgumentSet{1} << kPositions) | ...); }

  template <class F, class... Args>
  static consteval bool can_differentiate() {
    if constexpr (!((kPositions >= 0 && kPositions < 64) && ...)) {
      static_assert(kNever<F>, "lamina: argument numbers run from 0 to 63.");
    } else if constexpr (std::popcount(set()) != sizeof...(kPositions)) {
      static_assert(kNever<F>, "lamina: an argument number is listed twice.");
    } else if constexpr (((kPositions >= static_cast<int>(sizeof...(Args))) || ...)) {
      static_assert(kNever<F>, "lamina: the call has too few arguments for the argument numbers, which count from 0.");
    } else if constexpr (!(contains_tensor<std::tuple_element_t<kPositions, std::tuple<Args...>>>() && ...)) {
      static_assert(kNever<F>,
                    "lamina: cannot differentiate by an argument that holds no tensor. Pass a number as tensor(x), and "
                    "give a class LAMINA_FIELDS.");
    } else if constexpr (!can_hold_derivatives<std::tuple_element_t<kPositions, std::tuple<Args...>>...>()) {
      return false;
    } else if constexpr (can_transform<F, Args...>()) {
      constexpr bool kReturnsTensors = contains_tensor<ValuePart<ResultFor<F, Args...>>>();
      static_assert(kReturnsTensors,
                    "lamina: only a function that returns tensors can be differentiated. Return the Tensor itself, not "
                    "a number read from it.");
      if constexpr (kReturnsTensors) return can_hold_derivatives<ValuePart<ResultFor<F, Args...>>>();
    }
    return false;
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

}  // namespace lamina::internal
