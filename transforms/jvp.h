#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/grad.h>

#include <optional>
#include <span>
#include <tuple>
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
  Chosen::template check<Args...>();
  Arguments<Args...> arguments(std::forward<Args>(args)...);
  std::optional<decltype(arguments.call(f))> result;
  TensorList leaves = run_jvp(name, arguments.trees(), Chosen::kSet, tangents,
                              [&] { return trees_of(result.emplace(arguments.call(f))); });
  Tensor* next = leaves.begin();
  auto tangent = tree_map([&](const Tensor& /*leaf*/) { return std::move(*next++); }, value_part(result.value()));
  return std::pair(std::move(result).value(), std::move(tangent));
}

}  // namespace internal

/// Forward mode: `auto [y, dy] = jvp(f, std::make_tuple(x), std::make_tuple(dx))`, with a tangent for each argument. If
/// `y` is a `WithAux`, `dy` is for its value alone.
template <class F = internal::TensorFunction, class... Args, class... Tangents>
auto jvp(F f, const std::tuple<Args...>& primals, const std::tuple<Tangents...>& tangents) {
  using Values = std::tuple<std::remove_cvref_t<Args>...>;
  static_assert(std::same_as<Values, std::tuple<std::remove_cvref_t<Tangents>...>>,
                "lamina: jvp needs one tangent for each argument, of the argument's type.");
  // These are copies only if the tuples hold references.
  const Values& points = primals;
  const Values& directions = tangents;
  const auto flat = internal::FlatTree::of(directions);
  flat.check_same_structure("jvp", "the tangents", internal::FlatTree::of(points), "the arguments");
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return internal::push_forward<internal::Positions<kIndex...>>("jvp", f, flat, std::get<kIndex>(points)...);
  }(std::index_sequence_for<Args...>());
}

/// The Hessian of `f` by its first argument, at `x`, times `v`, for the cost of a few gradients. Any `rest` are passed
/// on.
template <class F = internal::TensorFunction, class T, class... Rest>
auto hvp(F f, const T& x, const T& v, Rest&&... rest) {
  const auto direction = internal::FlatTree::of(v);
  direction.check_same_structure("hvp", "the vector", internal::FlatTree::of(x), "the argument");
  auto gradient = grad(std::move(f));
  auto [result, product] =
      internal::push_forward<internal::Positions<0>>("hvp", gradient, direction, x, std::forward<Rest>(rest)...);
  return internal::with_aux_of(std::move(product), std::move(result));
}

}  // namespace lamina
