#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/wrapped.h>

#include <lamina/transforms/compiler/tuning.h>
#include <string>
#include <utility>

namespace lamina {

/// A graph for people to read, as a listing and in Graphviz's language. The details of both can change.
struct PrintedGraph {
  std::string text;
  std::string graphviz;
};

/// What `compile` made of one call.
struct Explanation {
  PrintedGraph recorded;
  PrintedGraph optimized;
  double seconds_optimizing = 0;
  /// For the machine code of any jitted function: its loops, each with its vectors and threads, and its assembly.
  std::string loops{};
  std::string assembly{};
};

namespace internal {

/// Runs `body` under `compile`, and fills in any `explanation`.
void run_compiled_with(Tuning tuning, Explanation* explanation, std::span<const FlatTree> arguments,
                       absl::FunctionRef<FlatTree()> body);

inline void run_compiled(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
  run_compiled_with({}, nullptr, arguments, body);
}

/// `compile(f)(args...)`, with the passes tuned.
template <class F, class... Args>
auto call_compiled(Tuning tuning, Explanation* explanation, F f, Args&&... args) {
  const auto run = [&](std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
    run_compiled_with(tuning, explanation, arguments, body);
  };
  return call_under(run, f, std::forward<Args>(args)...);
}

}  // namespace internal

/// `f`, run faster. Each call runs `f` to record its operations, and computes them by an optimised plan, which is kept
/// for later calls that record the same. So what `f` captures can change freely. Inside, as in `vmap`, a value that
/// depends on the arguments cannot be read.
template <class F = internal::TensorFunction>
auto compile(F f) {
  return internal::Wrapped<F, internal::run_compiled>(std::move(f));
}

/// Calls `compile(f)(args...)`, and gives its graph before and after optimisation instead of its result.
template <class F = internal::TensorFunction, class... Args>
Explanation explain(F f, Args&&... args) {
  Explanation explanation;
  internal::call_compiled({}, &explanation, std::move(f), std::forward<Args>(args)...);
  return explanation;
}

}  // namespace lamina
