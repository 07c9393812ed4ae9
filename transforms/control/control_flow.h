#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/tree/outline.h>

#include <array>
#include <optional>
#include <type_traits>
#include <utility>

// Branches and loops that work under every transform. They call their functions at once, and do not keep them. Under
// `jit` each is one node, whose functions are staged rather than run for each step. A
// predicate is a bool tensor of one element, which under `vmap` can differ from example to example.
namespace lamina {

/// The options of `while_loop`.
struct LoopOptions {
  /// The default is low enough that a loop which NaN keeps from converging soon ends in an error.
  int64_t max_iterations = 10'000;
  /// Whether an example that reaches the limit just stops. By default that is an error, which names it.
  bool stop_at_limit = false;
};

/// The options of `scan`.
struct ScanOptions {
  /// Whether to run from the last element to the first. The results stay in the elements' order.
  bool reverse = false;
};

namespace internal {

/// Runs the branches that some example takes, and says which one's tree holds the result.
bool run_cond(const Tensor& pred, absl::FunctionRef<WholeTree(bool)> branch);

/// `step` replaces the tree that `state` gives.
void run_while(const char* name, const LoopOptions& options, absl::FunctionRef<WholeTree()> state,
               absl::FunctionRef<Tensor()> keep_going, absl::FunctionRef<void()> step);

/// `x` starts as the whole sequence, and `step` sees one element in it. The stacked results end in its last tree.
void run_scan(const ScanOptions& options, const FlatTree& x, absl::FunctionRef<WholeTree()> carry,
              absl::FunctionRef<WholeTree(bool shapes_only)> step);

template <class KeepGoing, class Step, class State>
void loop_as(const char* name, KeepGoing& keep_going, Step& step, State& state, const LoopOptions& options) {
  run_while(
      name, options, [&] { return WholeTree::of(state); }, [&]() -> Tensor { return keep_going(std::as_const(state)); },
      [&] { state = State(step(std::as_const(state))); });
}

template <class OnTrue, class OnFalse, class... Args>
consteval bool can_branch() {
  if constexpr (!Callable<OnTrue, Args...> || !Callable<OnFalse, Args...>) {
    static_assert(kNever<OnTrue>,
                  "lamina: both branches of cond must be functions of the arguments that follow them. To choose "
                  "between tensors, use where.");
  } else if constexpr (can_call<OnTrue, Args...>() && can_call<OnFalse, Args...>()) {
    constexpr bool kAgree = std::same_as<ResultOf<OnTrue, Args...>, ResultOf<OnFalse, Args...>>;
    static_assert(kAgree, "lamina: both branches of cond must return the same type.");
    return kAgree;
  }
  return false;
}

template <class KeepGoing, class Step, class State>
consteval bool can_loop() {
  if constexpr (!Callable<KeepGoing, const State&> || !Callable<Step, const State&>) {
    static_assert(kNever<Step>,
                  "lamina: both functions of while_loop must take the state as their one argument, by value or by "
                  "const reference.");
  } else if constexpr (!std::is_convertible_v<ResultOf<KeepGoing, const State&>, Tensor>) {
    static_assert(kNever<Step>,
                  "lamina: the condition of while_loop must return a bool Tensor, such as x < 10, and not a bool.");
  } else if constexpr (!std::is_convertible_v<ResultOf<Step, const State&>, State>) {
    static_assert(kNever<Step>, "lamina: the step of while_loop must return the next state, of the first one's type.");
  } else {
    return true;
  }
  return false;
}

template <class T, class First>
concept PairStartingWith =
    Tuple<T> && std::tuple_size_v<T> == 2 && std::is_convertible_v<std::tuple_element_t<0, T>, First>;

template <class Step, class Carry, class Xs>
consteval bool can_scan() {
  if constexpr (!contains_tensor<Xs>()) {
    static_assert(kNever<Step>, "lamina: scan needs a sequence of tensors. For n steps, pass arange(n).");
  } else if constexpr (can_call<Step, const Carry&, const Xs&>()) {
    constexpr bool kReturnsPair = PairStartingWith<ResultOf<Step, const Carry&, const Xs&>, Carry>;
    static_assert(kReturnsPair,
                  "lamina: the step of scan must return a std::pair of the next carry, of the first one's type, and a "
                  "result.");
    return kReturnsPair;
  }
  return false;
}

}  // namespace internal

/// `on_true(x...)` where `pred` holds, and `on_false(x...)` where it does not. An example is not affected by the branch
/// that it does not take: it gets no error from it, and no NaN in its value or its derivatives.
template <class OnTrue = internal::TensorFunction, class OnFalse = internal::TensorFunction, class... Args>
auto cond(const Tensor& pred, OnTrue on_true, OnFalse on_false, const Args&... x) {
  using internal::WholeTree;
  if constexpr (!internal::can_branch<OnTrue, OnFalse, const Args&...>()) {
    return internal::Refused();
  } else if constexpr (std::is_void_v<internal::ResultOf<OnTrue, const Args&...>>) {
    internal::run_cond(pred, [&](bool taken) { return taken ? on_true(x...) : on_false(x...), WholeTree(); });
  } else {
    std::array<std::optional<internal::ResultOf<OnTrue, const Args&...>>, 2> results;
    const bool holder = internal::run_cond(pred, [&](bool taken) {
      return WholeTree::of(taken ? results[1].emplace(on_true(x...)) : results[0].emplace(on_false(x...)));
    });
    return std::move(results[holder]).value();
  }
}

/// `while (keep_going(state)) state = step(state);`, where each example leaves the loop at its own time. `step` must
/// keep the shapes and dtypes of the state.
template <class KeepGoing = internal::TensorFunction, class Step = internal::TensorFunction, class State>
State while_loop(KeepGoing keep_going, Step step, State state, const LoopOptions& options = {}) {
  if constexpr (internal::can_loop<KeepGoing, Step, State>()) {
    internal::loop_as("while_loop", keep_going, step, state, options);
  }
  return state;
}

/// Calls `step(carry, x)` for each slice `x` of the tree `xs` along dim 0. It returns a pair of the next carry and a
/// tree `y`, and this returns a pair of the last carry and all the `y`, stacked.
template <class Step, class Carry, class Xs>
auto scan(Step step, Carry carry, Xs xs, const ScanOptions& options = {}) {
  if constexpr (!internal::can_scan<Step, Carry, Xs>()) {
    return internal::Refused();
  } else {
    std::optional<std::remove_cvref_t<std::tuple_element_t<1, internal::ResultOf<Step, const Carry&, const Xs&>>>> ys;
    const auto carried = [&] {
      if constexpr (internal::Tree<Carry>) return internal::WholeTree::of(carry);
      return internal::WholeTree::fields_only(carry);
    };
    internal::run_scan(options, internal::FlatTree::of(xs), carried, [&](bool shapes_only) {
      std::optional<Carry> stand_in;
      if (shapes_only) internal::FlatTree::of(stand_in.emplace(carry)).move_to_meta();
      Carry& current = shapes_only ? *stand_in : carry;
      auto [next, y] = step(std::as_const(current), std::as_const(xs));
      // The result is taken first, since it may be a reference to the carry.
      ys.emplace(std::forward<decltype(y)>(y));
      current = std::forward<decltype(next)>(next);
      return internal::WholeTree::of(*ys);
    });
    return std::pair(std::move(carry), std::move(ys).value());
  }
}

}  // namespace lamina
