#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/custom/implicit.h>
#include <lamina/transforms/custom/stopping.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina::internal {
namespace {

/// `f`, refused unless it gives as many elements as it takes.
auto square_system(const char* call, const char* role, VectorFunction f) {
  return [=](const Tensor& x) {
    const Tensor y = f(x);
    const Call scope(call);
    if (y.numel() != x.numel()) fail(role, " gave ", y.numel(), " elements, but the unknown has ", x.numel(), ".");
    return y.to(x.dtype());
  };
}

struct Iterate {
  Tensor x, residual, change;
  Progress progress;
  LAMINA_FIELDS(x, residual, change, progress);
};

Iterate starting_at(const Tensor& guess, const Tensor& residual) {
  const Tensor inexact = any(ne(residual, 0));
  return {guess, residual, zeros_like(guess), {inexact, inexact}};
}

/// Halves Newton's step until the residual shrinks. Near the root it need only keep the residual finite, since
/// there it may be all rounding.
Iterate search_line(VectorFunction residual, const Iterate& from, const Tensor& step, const Progress& progress) {
  constexpr LoopOptions kHalvings{.max_iterations = 30, .stop_at_limit = true};
  const Tensor scale = amax(abs(from.residual));
  const Tensor allowed = where(progress.far, sum(square(from.residual / scale)), INFINITY);
  const auto attempt = [&](const Tensor& change) { return std::pair(change, residual(from.x - change)); };
  const auto too_long = [&](const auto& trial) { return logical_not(sum(square(trial.second / scale)) < allowed); };
  const auto [change, after] =
      while_loop(too_long, [&](const auto& trial) { return attempt(trial.first / 2); }, attempt(step), kHalvings);
  const Tensor inexact = any(ne(after, 0));
  return {from.x - change, after, step, {logical_and(progress.far, inexact), logical_and(progress.moving, inexact)}};
}

template <class Step>
Tensor iterate(const Stopping& stopping, Iterate state, Step step) {
  auto keep_going = [](const Iterate& at) { return at.progress.moving; };
  loop_as(stopping.call(), keep_going, step, state, {.max_iterations = stopping.limit(), .stop_at_limit = true});
  stopping.check_converged(state.progress);
  return state.x;
}

}  // namespace

void check_unknown(const char* call, const FlatTree& guess) {
  const Call scope(call);
  check_floating_leaves(guess, "the guess");
  if (std::ranges::all_of(guess.usable_leaves("the guess"), [](const Tensor& x) { return x.numel() == 0; })) {
    fail("the guess has no elements.");
  }
}

Tensor run_custom_root(VectorFunction residual, VectorFunction solve, const Tensor& guess) {
  constexpr const char* kCall = "custom_root";
  return implicit_root(kCall, square_system(kCall, "the residual", residual),
                       [&] { return square_system(kCall, "the solver", solve)(detach(guess)); });
}

Tensor run_fixed_point(const SolverOptions& options, VectorFunction step, const Tensor& guess) {
  constexpr const char* kCall = "fixed_point";
  const Stopping stopping(kCall, options, guess.dtype(), 10'000);
  const auto next = square_system(kCall, "the step", step);
  const auto finite_next = [&](const Tensor& x) {
    Tensor moved = next(x);
    stopping.check_finite(moved);
    return moved;
  };
  // The residual that is kept is that of the iterate before.
  const auto advance = [&](const Iterate& from) {
    const Tensor x = finite_next(from.x);
    const Tensor change = x - from.x;
    return Iterate{x, change, change, stopping.after_contraction(x, change, from.residual)};
  };
  return implicit_root(
      kCall, [&](const Tensor& x) { return next(x) - x; },
      [&] {
        const Tensor first = finite_next(guess);
        return iterate(stopping, starting_at(first, first - guess), advance);
      });
}

Tensor run_newton(const SolverOptions& options, VectorFunction residual, const Tensor& guess) {
  constexpr const char* kCall = "newton";
  const Stopping stopping(kCall, options, guess.dtype(), 100);
  const auto f = square_system(kCall, "the residual", residual);
  const auto advance = [&](const Iterate& from) {
    const Tensor step = solve_jacobian(kCall, f, from.x, from.residual, /*transposed=*/false);
    stopping.check_finite(step);
    return search_line(f, from, step, stopping.after_newton_step(from.x, step, from.change));
  };
  return implicit_root(kCall, f, [&] {
    const Tensor start = f(guess);
    stopping.check_finite(cat({guess, start}));
    return iterate(stopping, starting_at(guess, start), advance);
  });
}

}  // namespace lamina::internal
