#pragma once

#include <lamina/transforms/misuse.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <lamina/transforms/tree/outline.h>
#include <array>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

namespace lamina::internal {

/// The function type that a transform assumes for an overloaded name, so that `vmap(sin)` and `grad(sum)` compile.
using TensorFunction = Tensor (*)(const Tensor&);

/// How a transform hands an argument to its function, and what that then returns.
template <class T>
using Passed = std::conditional_t<Tree<T>, const std::remove_cvref_t<T>&, T&&>;
template <class F, class... Args>
using ResultFor = ResultOf<F, Passed<Args>...>;

template <class F, class... Args>
consteval bool can_transform() {
  if constexpr (((Tree<Args> && !std::is_constructible_v<std::remove_cvref_t<Args>, Args>) || ...)) {
    static_assert(kNever<F>, "lamina: a tree must be copyable. Pass its other members as arguments of their own.");
    return false;
  } else {
    return can_call<F, Passed<Args>...>();
  }
}

[[noreturn]] void fail_moved_argument();

/// The arguments of one call of a transformed function. Trees are copied, so that their leaves can be wrapped in place;
/// the others are passed on by reference.
template <class... Args>
class Arguments {
  template <class T>
  using Held = std::conditional_t<Tree<T>, std::remove_cvref_t<T>, T&&>;
  template <class T>
  static constexpr bool kIsTemporary = !Tree<T> && !std::is_reference_v<T>;

 public:
  explicit Arguments(Args&&... args) : Arguments(std::index_sequence_for<Args...>(), std::forward<Args>(args)...) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  std::span<const FlatTree> trees() const { return {trees_.data(), trees_.size()}; }

  template <size_t kIndex>
  auto get() const& {
    return std::get<kIndex>(held_);
  }
  template <size_t kIndex>
  auto get() && {
    return std::move(std::get<kIndex>(held_));
  }

  /// `f(args...)`, by value. Unless this is the `last` call, temporaries are copied for `f` rather than moved.
  template <class F>
  ResultFor<F, Args...> call(F& f, bool last = true) {
    if constexpr (((kIsTemporary<Args> && !std::is_copy_constructible_v<Args>) || ...)) {
      if (std::exchange(called_, true)) fail_moved_argument();
    }
    return call(f, last, std::index_sequence_for<Args...>());
  }

 private:
  template <size_t... kIndex>
  Arguments(std::index_sequence<kIndex...> /*indices*/, Args&&... args)
      : held_(std::forward<Args>(args)...), trees_{FlatTree::of(std::get<kIndex>(held_))...} {}

  template <class F, size_t... kIndex>
  ResultFor<F, Args...> call(F& f, [[maybe_unused]] bool last, std::index_sequence<kIndex...> /*indices*/) {
    return f(static_cast<Passed<Args>>(pass<Args>(std::get<kIndex>(held_), last))...);
  }

  template <class T>
  static decltype(auto) pass(std::remove_reference_t<Held<T>>& held, bool last) {
    if constexpr (kIsTemporary<T> && std::is_copy_constructible_v<T>) {
      return last ? T(std::move(held)) : T(held);
    } else {
      return held;
    }
  }

  std::tuple<Held<Args>...> held_;
  std::array<FlatTree, sizeof...(Args)> trees_;
  bool called_ = false;
};

/// `f(args...)` under a transform's compiled code, `run(arguments, body)`. That can replace the leaves of the
/// arguments, call `body` to run `f` on them, and replace the leaves of the result that `body` gives.
template <class Run, class F, class... Args>
auto call_under(const Run& run, F& f, Args&&... args) {
  if constexpr (!can_transform<F, Args...>()) {
    return Refused();
  } else if constexpr (std::is_void_v<ResultFor<F, Args...>>) {
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    run(arguments.trees(), [&](bool last = true) { return arguments.call(f, last), WholeTree(); });
  } else {
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    std::optional<ResultFor<F, Args...>> result;
    run(arguments.trees(), [&](bool last = true) { return WholeTree::of(result.emplace(arguments.call(f, last))); });
    return std::move(result).value();
  }
}

}  // namespace lamina::internal
