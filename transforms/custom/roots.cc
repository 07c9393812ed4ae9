#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/custom/implicit.h>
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

/// When an iteration stops.
class Stopping {
 public:
  Stopping(const char* call, const SolverOptions& options, DType dtype, int64_t default_limit)
      : call_(call),
        rtol_(options.rtol.value_or(default_rtol(dtype))),
        atol_(options.atol.value_or(epsilon_of(dtype))),
        limit_{.max_iterations = options.max_iterations.value_or(default_limit)} {
    const Call scope(call);
    if (!(rtol_ >= 0 && atol_ >= 0))
      fail("tolerances cannot be negative, but got rtol ", rtol_, " and atol ", atol_, ".");
  }

  Tensor is_moving(const Tensor& x, const Tensor& change) const {
    return amax(abs(change)) > atol_ + rtol_ * amax(abs(x));
  }

  void check_finite(const Tensor& x) const {
    const Call scope(call_);
    check(all(isfinite(x)), "the iteration reached NaN or infinity.");
  }

  template <class State, class Step>
  State iterate(State state, Step step) const {
    auto keep_going = [](const State& s) { return s.moving; };
    loop_as(call_, keep_going, step, state, limit_);
    return state;
  }

 private:
  const char* call_;
  double rtol_;
  double atol_;
  LoopOptions limit_;
};

struct Iterate {
  Tensor x, residual, moving;
  LAMINA_FIELDS(x, residual, moving);
};

/// Halves Newton's step until the residual shrinks. A step within the tolerance is taken whole, since there the
/// residual is only rounding.
Iterate search_line(VectorFunction residual, const Iterate& from, const Tensor& step, const Tensor& moving) {
  constexpr LoopOptions kHalvings{.max_iterations = 30, .stop_at_limit = true};
  const Tensor before = amax(abs(from.residual));
  const auto attempt = [&](const Tensor& change) { return std::pair(change, residual(from.x - change)); };
  const auto too_long = [&](const auto& trial) {
    return logical_and(moving, logical_not(sum(square(trial.second / before)) < sum(square(from.residual / before))));
  };
  const auto [change, after] =
      while_loop(too_long, [&](const auto& trial) { return attempt(trial.first / 2); }, attempt(step), kHalvings);
  return {from.x - change, after, logical_and(moving, any(ne(after, 0)))};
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
  const auto advance = [&](const Iterate& from) {
    const Tensor x = next(from.x);
    stopping.check_finite(x);
    const Tensor change = x - from.x;
    return Iterate{x, change, stopping.is_moving(x, change)};
  };
  return implicit_root(
      kCall, [&](const Tensor& x) { return next(x) - x; },
      [&] { return stopping.iterate(Iterate{guess, zeros_like(guess), tensor(true)}, advance).x; });
}

Tensor run_newton(const SolverOptions& options, VectorFunction residual, const Tensor& guess) {
  constexpr const char* kCall = "newton";
  const Stopping stopping(kCall, options, guess.dtype(), 100);
  const auto f = square_system(kCall, "the residual", residual);
  const auto advance = [&](const Iterate& from) {
    const Tensor step = solve_jacobian(kCall, f, from.x, from.residual, /*transposed=*/false);
    stopping.check_finite(step);
    return search_line(f, from, step, stopping.is_moving(from.x, step));
  };
  return implicit_root(kCall, f, [&] {
    const Tensor start = f(guess);
    stopping.check_finite(cat({guess, start}));
    return stopping.iterate(Iterate{guess, start, any(ne(start, 0))}, advance).x;
  });
}

}  // namespace lamina::internal
