#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/vmap.h>

#include <optional>
#include <span>
#include <string>
#include <type_traits>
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
};

namespace internal {

void run_compiled(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body);
Explanation explain_call(absl::FunctionRef<void()> compiled_call);

template <class F>
class Compiled {
 public:
  explicit Compiled(F f) : f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    using Result = decltype(arguments.call(f_));
    if constexpr (std::is_void_v<Result>) {
      run_compiled(arguments.trees(), [&] { return arguments.call(f_), FlatTree(); });
    } else {
      std::optional<Result> result;
      run_compiled(arguments.trees(), [&] { return FlatTree::of(result.emplace(arguments.call(f_))); });
      return std::move(result).value();
    }
  }

  int lamina_mapped_rank() const { return mapped_rank(f_); }

 private:
  mutable F f_;
};

}  // namespace internal

/// `f`, run faster. Each call runs `f` to record its operations, and computes them by an optimised plan, which is kept
/// for later calls that record the same. So what `f` captures can change freely. Inside, as in `vmap`, a value that
/// depends on the arguments cannot be read.
template <class F = internal::TensorFunction>
auto compile(F f) {
  return internal::Compiled<F>(std::move(f));
}

/// Calls `compile(f)(args...)`, and gives its graph before and after optimisation instead of its result.
template <class F = internal::TensorFunction, class... Args>
Explanation explain(F f, Args&&... args) {
  const auto compiled = compile(std::move(f));

  return internal::explain_call([&] { compiled(std::forward<Args>(args)...); });
}

}  // namespace lamina
