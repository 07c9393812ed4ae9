#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <array>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

// Branches and loops that work under every transform. They call their functions at once, and do not keep them. A
// predicate is a bool tensor of one element, which under `vmap` can differ from example to example.
namespace lamina {

struct LoopOptions {
  int64_t max_iterations = 1'000'000;
  /// Whether an example that reaches the limit just stops. By default that is an error, which names it.
  bool stop_at_limit = false;
};

struct ScanOptions {
  /// Whether to run from the last element to the first. The results stay in the elements' order.
  bool reverse = false;
};

namespace internal {

/// Appends the numbers and strings in a tree, which unlike its tensors cannot differ among examples.
template <class T>
void append_extras(T& node, std::string& bytes) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    const auto widened = std::conditional_t<std::floating_point<T>, double, Plain>(node);
    bytes.append(reinterpret_cast<const char*>(&widened), sizeof(widened));
  } else if constexpr (Tuple<Plain>) {
    std::apply([&](auto&... part) { (append_extras(part, bytes), ...); }, node);
  } else if constexpr (Struct<Plain> || Optional<Plain> || Map<Plain>) {
    bytes += '(';
    for_each_child(const_cast<Plain&>(node), [&](const auto& /*key*/, auto& child) { append_extras(child, bytes); });
  } else if constexpr (Sequence<Plain> || std::same_as<Plain, std::string>) {
    bytes += '[';
    for (const typename T::value_type& item : node) append_extras(item, bytes);
  }
}

/// A tree that may have to be merged with another, example by example.
struct Outcome {
  template <class T>
  static Outcome of(T& tree) {
    return {FlatTree::of(tree), &tree,
            [](void* node, std::string& bytes) { append_extras(*static_cast<T*>(node), bytes); }};
  }

  FlatTree leaves{};
  void* tree = nullptr;
  void (*extras)(void*, std::string&) = nullptr;
};

/// Runs the branches that some example takes, and says which one's tree holds the result.
bool run_cond(const Tensor& pred, absl::FunctionRef<Outcome(bool)> branch);

/// `step` replaces the tree that `state` gives.
void run_while(const char* name, const LoopOptions& options, absl::FunctionRef<Outcome()> state,
               absl::FunctionRef<Tensor()> keep_going, absl::FunctionRef<void()> step);

/// `x` starts as the whole sequence, and `step` sees one element in it. The stacked results end in its last tree.
void run_scan(const ScanOptions& options, const FlatTree& x, absl::FunctionRef<FlatTree(bool shapes_only)> step);

template <class KeepGoing, class Step, class State>
State loop_as(const char* name, KeepGoing& keep_going, Step& step, State state, const LoopOptions& options) {
  run_while(
      name, options, [&] { return Outcome::of(state); }, [&]() -> Tensor { return keep_going(std::as_const(state)); },
      [&] { state = State(step(std::as_const(state))); });
  return state;
}

}  // namespace internal

/// `on_true(x...)` where `pred` holds, and `on_false(x...)` where it does not. An example is not affected by the branch
/// that it does not take: it gets no error from it, and no NaN in its value or its derivatives.
template <class OnTrue = Tensor (*)(const Tensor&), class OnFalse = Tensor (*)(const Tensor&), class... Args>
auto cond(const Tensor& pred, OnTrue on_true, OnFalse on_false, const Args&... x) {
  using Result = std::remove_cvref_t<decltype(on_true(x...))>;
  static_assert(std::same_as<Result, std::remove_cvref_t<decltype(on_false(x...))>>,
                "lamina: both branches of cond must return the same type.");
  if constexpr (std::is_void_v<Result>) {
    internal::run_cond(pred, [&](bool taken) { return taken ? on_true(x...) : on_false(x...), internal::Outcome(); });
  } else {
    std::array<std::optional<Result>, 2> results;
    const bool holder = internal::run_cond(pred, [&](bool taken) {
      return internal::Outcome::of(taken ? results[1].emplace(on_true(x...)) : results[0].emplace(on_false(x...)));
    });
    return std::move(results[holder]).value();
  }
}

/// `while (keep_going(state)) state = step(state);`, where each example leaves the loop at its own time. `step` must
/// keep the shapes and dtypes of the state.
template <class KeepGoing, class Step = Tensor (*)(const Tensor&), class State>
State while_loop(KeepGoing keep_going, Step step, State state, const LoopOptions& options = {}) {
  static_assert(std::is_convertible_v<decltype(keep_going(std::as_const(state))), Tensor>,
                "lamina: the condition of while_loop must return a bool Tensor.");
  return internal::loop_as("while_loop", keep_going, step, std::move(state), options);
}

/// Calls `step(carry, x)` for each slice `x` of the tree `xs` along dim 0. It returns a pair of the next carry and a
/// tree `y`, and this returns a pair of the last carry and all the `y`, stacked.
template <class Step, class Carry, class Xs>
auto scan(Step step, Carry carry, Xs xs, const ScanOptions& options = {}) {
  using Returned = decltype(step(std::as_const(carry), std::as_const(xs)));
  static_assert(internal::Tuple<Returned>,
                "lamina: the step of scan must return a std::pair of the carry and a result.");
  std::optional<std::remove_cvref_t<std::tuple_element_t<1, Returned>>> ys;
  internal::run_scan(options, internal::FlatTree::of(xs), [&](bool shapes_only) {
    std::optional<Carry> stand_in;
    if (shapes_only) internal::FlatTree::of(stand_in.emplace(carry)).move_to_meta();
    Carry& current = shapes_only ? *stand_in : carry;
    auto [next, y] = step(std::as_const(current), std::as_const(xs));
    current = std::move(next);
    return internal::FlatTree::of(ys.emplace(std::move(y)));
  });
  return std::pair(std::move(carry), std::move(ys).value());
}

}  // namespace lamina
