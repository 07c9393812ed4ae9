#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/tree/ravel.h>

#include <optional>
#include <utility>

// Answers of solvers, differentiated by the implicit function theorem: to any order, by every tensor that the equation
// captures, and with memory that does not depend on the number of iterations. The unknown is any tree of floating
// tensors, and the equation gives as many elements.
namespace lamina {

struct SolverOptions {
  /// An example has converged once no element moves by more than `atol + rtol * max |x|`. By default `atol` is the
  /// dtype's epsilon and `rtol` is that to the power 2/3.
  std::optional<double> rtol{};
  std::optional<double> atol{};
  /// An example that needs more is an error, which names it. By default, 100 for `newton` and 10,000 for `fixed_point`.
  std::optional<int64_t> max_iterations{};
};

namespace internal {

using VectorFunction = absl::FunctionRef<Tensor(const Tensor&)>;

Tensor run_custom_root(VectorFunction residual, VectorFunction solve, const Tensor& guess);
Tensor run_fixed_point(VectorFunction step, const Tensor& guess, const SolverOptions& options);
Tensor run_newton(VectorFunction residual, const Tensor& guess, const SolverOptions& options);

void check_unknown(const char* call, const FlatTree& guess);

/// `f` from and to vectors.
template <class F, class Unravel>
auto on_vectors(F& f, const Unravel& unravel) {
  return [&](const Tensor& x) { return ravel(f(unravel(x))).first; };
}

}  // namespace internal

/// `solve(guess)`, which must be an `x` where `residual(x)` is zero. The solver is not differentiated, so it can be any
/// code; outside `vmap` it can read values.
template <class Residual = Tensor (*)(const Tensor&), class Solve, class T>
T custom_root(Residual residual, Solve solve, const T& guess) {
  internal::check_unknown("custom_root", internal::FlatTree::of(guess));
  const auto [start, unravel] = ravel(guess);
  return unravel(
      internal::run_custom_root(internal::on_vectors(residual, unravel), internal::on_vectors(solve, unravel), start));
}

/// The `x` with `step(x) = x`, found by applying `step` again and again.
template <class Step = Tensor (*)(const Tensor&), class T>
T fixed_point(Step step, const T& guess, const SolverOptions& options = {}) {
  internal::check_unknown("fixed_point", internal::FlatTree::of(guess));
  const auto [start, unravel] = ravel(guess);
  return unravel(internal::run_fixed_point(internal::on_vectors(step, unravel), start, options));
}

/// An `x` where `residual(x)` is zero, by Newton's method with a line search. Each example stops as it converges.
template <class Residual = Tensor (*)(const Tensor&), class T>
T newton(Residual residual, const T& guess, const SolverOptions& options = {}) {
  internal::check_unknown("newton", internal::FlatTree::of(guess));
  const auto [start, unravel] = ravel(guess);
  return unravel(internal::run_newton(internal::on_vectors(residual, unravel), start, options));
}

}  // namespace lamina
