#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/grad.h>

#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

namespace lamina {
namespace internal {

/// Runs `body` with the `differentiated` arguments moving along `tangents`, which has a tensor for each of their
/// leaves. It returns the tangent of each leaf of the value.
TensorList run_jvp(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated,
                   const FlatTree& tangents, absl::FunctionRef<ResultTrees()> body);

/// The result of `f(args...)` and the tangent of its value, as the arguments that `Chosen` picks move along `tangents`.
template <class Chosen, class F, class... Args>
auto push_forward(const char* name, F& f, const FlatTree& tangents, Args&&... args) {
  if constexpr (!Chosen::template can_differentiate<F, Args...>()) {
    return Refused();
  } else {
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    std::optional<ResultFor<F, Args...>> result;
    const TensorList leaves = run_jvp(name, arguments.trees(), Chosen::set(), tangents,
                                      [&] { return trees_of(result.emplace(arguments.call(f))); });
    auto tangent = value_part(result.value());
    FlatTree::of(tangent).assign(leaves);
    return std::pair(std::move(result).value(), std::move(tangent));
  }
}

template <class F, class T, class... Rest>
auto push_gradient(const char* name, F f, const T& x, const T& v, Rest&&... rest) {
  const auto direction = FlatTree::of(v);
  direction.check_same_structure(name, "the vector", FlatTree::of(x), "the argument");
  Differentiated<F, Positions<0>, false> gradient(name, std::move(f));
  return push_forward<Positions<0>>(name, gradient, direction, x, std::forward<Rest>(rest)...);
}

/// A tuple with values in place of references, or void for any other type.
template <class T>
struct ValuesOf : std::type_identity<void> {};
template <class... Items>
struct ValuesOf<std::tuple<Items...>> : std::type_identity<std::tuple<std::remove_cvref_t<Items>...>> {};

}  // namespace internal

/// Forward mode: `auto [y, dy] = jvp(f, std::make_tuple(x), std::make_tuple(dx))`, with a tangent for each argument. If
/// `y` is a `WithAux`, `dy` is for its value alone.
template <class F = internal::TensorFunction, class Primals, class Tangents>
auto jvp(F f, const Primals& primals, const Tangents& tangents) {
  using Values = internal::ValuesOf<Primals>::type;
  if constexpr (std::is_void_v<Values> || !std::same_as<Values, typename internal::ValuesOf<Tangents>::type>) {
    static_assert(internal::kNever<F>,
                  "lamina: jvp needs a tuple of arguments and a tuple of tangents of the same types: jvp(f, "
                  "std::make_tuple(x), std::make_tuple(dx)).");
    return internal::Refused();
  } else {
    // These are copies only if the tuples hold references.
    const Values& points = primals;
    const Values& directions = tangents;
    const auto flat = internal::FlatTree::of(directions);
    flat.check_same_structure("jvp", "the tangents", internal::FlatTree::of(points), "the arguments");
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return internal::push_forward<internal::Positions<kIndex...>>("jvp", f, flat, std::get<kIndex>(points)...);
    }(std::make_index_sequence<std::tuple_size_v<Values>>());
  }
}

/// `auto [gradient, product] = grad_and_hvp(f, x, v)`: what `grad` and `hvp` give, for the cost of the second.
template <class F = internal::TensorFunction, class T, class... Rest>
auto grad_and_hvp(F f, const T& x, const std::type_identity_t<T>& v, Rest&&... rest) {
  return internal::push_gradient("grad_and_hvp", std::move(f), x, v, std::forward<Rest>(rest)...);
}

/// The Hessian of `f` by its first argument, at `x`, times `v`, for the cost of a few gradients. Any `rest` are passed
/// on. As with `grad`, the result of `vmap` stands for the sum over its examples.
template <class F = internal::TensorFunction, class T, class... Rest>
auto hvp(F f, const T& x, const std::type_identity_t<T>& v, Rest&&... rest) {
  auto [result, product] = internal::push_gradient("hvp", std::move(f), x, v, std::forward<Rest>(rest)...);
  return internal::with_aux_of(std::move(product), std::move(result));
}

}  // namespace lamina
