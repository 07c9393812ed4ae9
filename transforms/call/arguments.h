#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <array>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

namespace lamina::internal {

/// The function type that a transform assumes for an overloaded name, so that `vmap(sin)` and `grad(sum)` compile.
using TensorFunction = Tensor (*)(const Tensor&);

/// The arguments of one call of a transformed function. Trees are copied, so that their leaves can be wrapped in place;
/// the others are passed on by reference.
template <class... Args>
class Arguments {
  template <class T>
  using Held = std::conditional_t<Tree<T>, std::remove_cvref_t<T>, T&&>;
  template <class T>
  using Passed = std::conditional_t<Tree<T>, const std::remove_cvref_t<T>&, T&&>;

 public:
  explicit Arguments(Args&&... args) : Arguments(std::index_sequence_for<Args...>(), std::forward<Args>(args)...) {}
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  std::span<const FlatTree> trees() const { return trees_; }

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
  auto call(F& f, bool last = true) {
    static_assert(std::is_invocable_v<F&, Passed<Args>...>,
                  "lamina: the transformed function cannot be called with these arguments. It must take tensors and "
                  "trees by value or by const reference.");
    return std::apply([&](auto&... held) { return f(static_cast<Passed<Args>>(pass<Args>(held, last))...); }, held_);
  }

 private:
  template <class T>
  static decltype(auto) pass(std::remove_reference_t<Held<T>>& held, bool last) {
    if constexpr (Tree<T> || std::is_reference_v<T> || !std::is_copy_constructible_v<T>) {
      return held;
    } else {
      return last ? T(std::move(held)) : T(held);
    }
  }

  template <size_t... kIndex>
  Arguments(std::index_sequence<kIndex...> /*indices*/, Args&&... args)
      : held_(std::forward<Args>(args)...), trees_{FlatTree::of(std::get<kIndex>(held_))...} {}

  std::tuple<Held<Args>...> held_;
  std::array<FlatTree, sizeof...(Args)> trees_;
};

}  // namespace lamina::internal
