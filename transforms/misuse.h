#pragma once

#include <lamina/transforms/tree/tree_traits.h>

#include <cstdlib>
#include <type_traits>
#include <utility>

// A misuse should give one error, in plain words. Compilers carry on after a failed static_assert, so a template tests
// its types with `if constexpr`, asserts in the branch that has nothing else to compile, and returns `Refused` there.
namespace lamina::internal {

template <class...>
inline constexpr bool kNever = false;

/// The result of a call whose static_assert has failed. It passes for a tensor, a tree, a pair or a function, so that
/// the caller's next steps add no errors.
struct Refused : Tensor {
  Refused() = default;

  template <Tree T>
  operator T() const {
    std::abort();
  }
  template <size_t>
  Refused get() const {
    return {};
  }
  template <class... Args>
  Refused operator()(const Args&... /*args*/) const {
    return {};
  }

  static const Refused first, second;
};

template <class F, class... Args>
concept Callable = requires(F& f) { f(std::declval<Args>()...); };

template <class F, class... Args>
using ResultOf = std::remove_cvref_t<decltype(std::declval<F&>()(std::declval<Args>()...))>;

/// Like all the `can_` functions, this is false only once an error has been reported.
template <class F, class... Args>
consteval bool can_call() {
  if constexpr (Callable<F, Args...>) {
    return !std::same_as<ResultOf<F, Args...>, Refused>;
  } else {
    static_assert(kNever<F>,
                  "lamina: the function cannot be called with these arguments. Check their number and types. Default "
                  "arguments need a lambda, and tensors and trees must be taken by value or by const reference.");
    return false;
  }
}

}  // namespace lamina::internal

template <>
struct std::tuple_size<lamina::internal::Refused> : std::integral_constant<size_t, 2> {};
template <size_t kIndex>
struct std::tuple_element<kIndex, lamina::internal::Refused> : std::type_identity<lamina::internal::Refused> {};
