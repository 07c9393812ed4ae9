#pragma once

#include <lamina/transforms/grad.h>

#include <functional>
#include <optional>
#include <tuple>
#include <utility>

namespace lamina {
namespace internal {

/// Writes the tangent of each leaf of a value, from those of the arguments.
using PushForward = std::function<void(const FlatTree& tangents, const FlatTree& result)>;

PushForward run_linearize(const FlatTree& arguments, absl::FunctionRef<ResultTrees()> body);

}  // namespace internal

/// `auto [y, push] = linearize(f, x...)`. Then `push(dx...)` is the tangent that `jvp` would give, without the work
/// that does not depend on `dx`. It keeps what that work gave, and can be called again and transformed.
template <class F = internal::TensorFunction, class... Args>
auto linearize(F f, const Args&... args) {
  using namespace internal;
  if constexpr (!can_transform<F, const Args&...>()) {
    return Refused();
  } else {
    std::tuple<Args...> arguments(args...);
    std::optional<ResultOf<F, const Args&...>> result;
    PushForward run = run_linearize(FlatTree::of(arguments),
                                    [&] { return trees_of(result.emplace(std::apply(f, std::as_const(arguments)))); });
    auto push = [run = std::move(run), points = without_leaves(std::move(arguments)),
                 skeleton = without_leaves(value_part(result.value()))](const Args&... tangents) {
      const std::tuple<Args...> directions(tangents...);
      FlatTree::of(directions).check_same_structure("linearize", "the tangents", FlatTree::of(points), "the arguments");
      auto tangent = skeleton;
      run(FlatTree::of(directions), FlatTree::of(tangent));
      return tangent;
    };
    return std::pair(std::move(result).value(), std::move(push));
  }
}

}  // namespace lamina
