#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/solvers/options.h>
#include <lamina/transforms/solvers/vectors.h>
#include <lamina/transforms/tree/differentiable.h>
#include <lamina/transforms/tree/ravel.h>

#include <functional>
#include <optional>
#include <utility>

// Answers of solvers, differentiated by the implicit function theorem: to any order, by every tensor that the equation
// captures, and with memory that does not depend on the number of iterations. The unknown is any tree of floating
// tensors, and the equation gives as many elements.
namespace lamina {

/// What `newton_ex` and `fixed_point_ex` give.
template <class T>
struct Solution {
  T x;                ///< NaN unless it converged.
  Tensor status;      ///< int32, one of `SolverStatus`.
  Tensor iterations;  ///< int64.
  LAMINA_FIELDS(x, status, iterations);
};

namespace internal {

/// Where a solver tells how it ended. Without one, a failure is an error.
struct SolverReport {
  Tensor status, iterations;
};

Tensor run_custom_root(const RootOptions& options, VectorFunction residual, VectorFunction solve, const Tensor& guess);
Tensor run_fixed_point(const SolverOptions& options, SolverReport* report, VectorFunction step, const Tensor& guess);
Tensor run_newton(const SolverOptions& options, SolverReport* report, VectorFunction residual, const Tensor& guess);

void check_unknown(const char* call, const FlatTree& guess);

template <class F, class T>
concept Equation = Callable<F, const T&> && contains_tensor<ResultOf<F, const T&>>();

/// Gives `run` the guess as a vector, and each `f` from and to vectors.
template <class Run, class T, class... F>
T solve_on_vectors(const char* call, const Run& run, const T& guess, F&... f) {
  if constexpr (!contains_tensor<T>()) {
    static_assert(kNever<Run>, "lamina: the guess of a solver must hold tensors. Pass a number as tensor(x).");
    return guess;
  } else if constexpr (!can_hold_derivatives<T>()) {
    return guess;
  } else if constexpr (!(Equation<F, T> && ...)) {
    static_assert(kNever<Run>,
                  "lamina: the functions of a solver must take a tree like the guess, and return tensors.");
    return guess;
  } else {
    check_unknown(call, FlatTree::of(guess));
    const auto raveled = ravel(guess);
    const auto on_vectors = [&](auto& function) {
      return [&](const Tensor& x) {
        const T unknown = raveled.second(x);
        return ravel(function(unknown)).first;
      };
    };
    return raveled.second(run(on_vectors(f)..., raveled.first));
  }
}

}  // namespace internal

/// `solve(guess)`, which is checked to be an `x` where `residual(x)` is zero. The solver is not differentiated, so it
/// can be any code; outside `vmap` it can read values.
template <class Residual = internal::TensorFunction, class Solve = internal::TensorFunction, class T>
T custom_root(Residual residual, Solve solve, const T& guess, const RootOptions& options = {}) {
  return internal::solve_on_vectors("custom_root", std::bind_front(internal::run_custom_root, options), guess, residual,
                                    solve);
}

/// The `x` with `step(x) = x`, found by applying `step` again and again.
template <class Step = internal::TensorFunction, class T>
T fixed_point(Step step, const T& guess, const SolverOptions& options = {}) {
  return internal::solve_on_vectors("fixed_point", std::bind_front(internal::run_fixed_point, options, nullptr), guess,
                                    step);
}

/// An `x` where `residual(x)` is zero, by Newton's method with a line search. Each example stops as it converges.
template <class Residual = internal::TensorFunction, class T>
T newton(Residual residual, const T& guess, const SolverOptions& options = {}) {
  return internal::solve_on_vectors("newton", std::bind_front(internal::run_newton, options, nullptr), guess, residual);
}

/// As `fixed_point` and `newton`, but an example that fails gets a status, and adds nothing to any derivative.
template <class Step = internal::TensorFunction, class T>
Solution<T> fixed_point_ex(Step step, const T& guess, const SolverOptions& options = {}) {
  internal::SolverReport report;
  T x = internal::solve_on_vectors("fixed_point", std::bind_front(internal::run_fixed_point, options, &report), guess,
                                   step);
  return {std::move(x), report.status, report.iterations};
}

template <class Residual = internal::TensorFunction, class T>
Solution<T> newton_ex(Residual residual, const T& guess, const SolverOptions& options = {}) {
  internal::SolverReport report;
  T x = internal::solve_on_vectors("newton", std::bind_front(internal::run_newton, options, &report), guess, residual);
  return {std::move(x), report.status, report.iterations};
}

}  // namespace lamina
