#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/solvers/linearization.h>
#include <lamina/transforms/solvers/newton.h>
#include <lamina/transforms/solvers/outcome.h>
#include <lamina/transforms/solvers/rounding_noise.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/solvers/tolerance.h>

#include <cmath>

namespace lamina::internal {
namespace {

struct NewtonState {
  Tensor x, residual;
  Tensor step;        ///< Newton's full step toward `x`.
  Tensor largest;     ///< The largest size that each unknown has had.
  Tensor noise;       ///< The rounding noise of each equation, when it was last measured.
  Progress progress;  ///< Its iteration also serves as a random key.
  LAMINA_FIELDS(x, residual, step, largest, noise, progress);
};

/// How far a residual is from zero, with each equation on its own scale and its noise left out.
class Merit {
 public:
  Merit(const NewtonState& from, Tensor scales) : noise_(from.noise), scales_(std::move(scales)) {
    unit_ = maximum(amax(excess(from.residual)), smallest_normal_of(noise_.dtype()));
    at_start_ = of(from.residual);
  }

  /// Whether `residual` has less than `fraction` of the merit that the step started from.
  Tensor is_below(const Tensor& residual, double fraction) const { return of(residual) < fraction * at_start_; }
  Tensor is_zero(const Tensor& residual) const { return eq(of(residual), 0); }

 private:
  Tensor excess(const Tensor& residual) const { return maximum(abs(residual) - noise_, 0) / scales_; }
  Tensor of(const Tensor& residual) const { return sum(square(excess(residual) / unit_)); }

  Tensor noise_, scales_, unit_, at_start_;
};

class Newton {
 public:
  Newton(const System& f, const Tolerance& tolerance, const LinearSolver& linear)
      : f_(f), tolerance_(tolerance), linear_(linear) {}

  Outcome solve(const Tensor& guess, int64_t limit) const {
    const Tensor residual = f_(guess);
    const Progress start(all(isfinite(cat({guess, residual}))), all(eq(residual, 0)));
    NewtonState state{guess, residual, full_like(guess, INFINITY), abs(guess), zeros_like(guess), start};
    auto goes_on = [](const NewtonState& at) { return at.progress.goes_on(); };
    auto step = [&](const NewtonState& from) { return advance(from); };
    loop_as(f_.call(), goes_on, step, state, {.max_iterations = limit, .stop_at_limit = true});
    return {state.x, state.progress};
  }

 private:
  NewtonState advance(const NewtonState& from) const {
    const Linearization jacobian(linear_, f_, from.x);
    const Tensor scales = jacobian.row_scales();
    NewtonState to = from;
    to.progress.iteration += 1;
    to.step = jacobian.try_step(from.residual);
    to.progress.end_where(~all(isfinite(scales)), SolverStatus::kNotFinite);
    to.progress.end_where(any(isnan(to.step)), SolverStatus::kSingular);
    to.progress.end_where(any(isinf(to.step)), SolverStatus::kNotFinite);
    const Tensor has_failed = ~to.progress.goes_on();
    to.step = where(has_failed, 0, to.step);
    const Tensor lagging = abs(to.step) > tolerance_.at(from.x);
    const Tensor arrived =
        test_where(logical_not(any(lagging)), [&] { return brackets_root(from, to.step); }, /*otherwise=*/false);

    const Merit merit(from, scales);
    std::tie(to.x, to.residual) = search_line(from.x, to.step, merit, arrived | has_failed);
    to.largest = maximum(from.largest, abs(to.x));

    const Tensor stalled = logical_not(logical_or(arrived, merit.is_below(to.residual, 0.25)));
    to.noise = cond(
        stalled, [&] { return rounding_noise(f_.call(), f_, to.x, to.progress.iteration); },
        [&] { return from.noise; });
    const Tensor within_noise = all(abs(to.residual) <= where(stalled, to.noise, 0));
    to.progress.end_where(~all(isfinite(to.residual)), SolverStatus::kNotFinite);
    to.progress.end_where(arrived | within_noise, SolverStatus::kConverged);

    const Tensor underflowed = any(logical_and(is_subnormal(to.residual), logical_not(is_subnormal(from.residual))));
    try_zero(to, lagging, underflowed);
    end_if_fading(from, to, logical_and(underflowed, logical_not(stalled)), lagging);
    return to;
  }

  static Tensor is_subnormal(const Tensor& x) { return logical_and(ne(x, 0), abs(x) < smallest_normal_of(x.dtype())); }

  /// A short step may only mean a steep slope, or a large x. This goes on along it to twice the tolerance, where each
  /// equation must have changed sign, by about as much as the slope foretells, or else have grown as it would from a
  /// double root a rounding error away.
  Tensor brackets_root(const NewtonState& from, const Tensor& step) const {
    const DType dtype = step.dtype();
    const Tensor fraction = maximum(amax(abs(step) / tolerance_.at(from.x)), smallest_normal_of(dtype));
    const Tensor beyond = f_(from.x - 2 * (step / fraction));
    const double growth = std::pow(default_rtol(dtype) / epsilon_of(dtype), 2);
    const Tensor foretold = abs(from.residual) * (2 / fraction - 1);
    const Tensor changed_sign = logical_and(sign(beyond) * sign(from.residual) <= 0, 4 * abs(beyond) >= foretold);
    return all(logical_or(changed_sign, abs(beyond) >= growth * abs(from.residual)));
  }

  /// Halves the step until the merit falls, and gives the point and its residual. The last step need only keep the
  /// residual finite, since there it may be all rounding.
  std::pair<Tensor, Tensor> search_line(const Tensor& x, const Tensor& step, const Merit& merit,
                                        const Tensor& is_last) const {
    constexpr LoopOptions kHalvings{.max_iterations = 30, .stop_at_limit = true};
    const auto attempt = [&](const Tensor& change) { return std::pair(change, f_(x - change)); };
    const auto too_long = [&](const std::pair<Tensor, Tensor>& trial) {
      const Tensor better = logical_or(merit.is_below(trial.second, 1), merit.is_zero(trial.second));
      return logical_not(where(is_last, all(isfinite(trial.second)), better));
    };
    const auto [change, residual] =
        while_loop(too_long, [&](const auto& trial) { return attempt(trial.first / 2); }, attempt(step), kHalvings);
    return {x - change, residual};
  }

  /// A root at 0 has no scale on which steps become small, so unknowns that head there are tried at 0 itself.
  void try_zero(NewtonState& at, const Tensor& lagging, const Tensor& underflowed) const {
    const Tensor heading_there = logical_and(lagging, logical_or(is_vanishing(at.x, at.largest), underflowed));
    const Tensor worth_trying = logical_and(any(heading_there), all(eq(heading_there, lagging)));
    const Tensor candidate = where(heading_there, 0, at.x);
    const Tensor found = test_where(
        logical_and(worth_trying, at.progress.goes_on()),
        [&] { return is_root_up_to_rounding(f_.call(), f_, candidate, at.progress.iteration); }, /*otherwise=*/false);
    at.x = where(found, candidate, at.x);
    at.progress.end_where(found, SolverStatus::kConverged);
  }

  /// A residual such as exp(x) reaches 0 by underflow, with steps as long as ever.
  static void end_if_fading(const NewtonState& from, NewtonState& to, const Tensor& underflowed,
                            const Tensor& lagging) {
    const Tensor undiminished = any(logical_and(lagging, abs(to.step) >= 0.9 * abs(from.step)));
    to.progress.end_where(underflowed & undiminished, SolverStatus::kFading);
  }

  const System& f_;
  const Tolerance& tolerance_;
  const LinearSolver& linear_;
};

}  // namespace

Outcome iterate_newton(const System& f, const Tolerance& tolerance, const LinearSolver& linear, const Tensor& guess,
                       int64_t limit) {
  return Newton(f, tolerance, linear).solve(guess, limit);
}

Tensor run_newton(const SolverOptions& options, SolverReport* report, VectorFunction residual, const Tensor& guess) {
  const System f("newton", "the residual", residual);
  const Tolerance tolerance(f.call(), options.rtol, options.atol, guess.dtype());
  const LinearSolver linear(f.call(), options.linear);
  if (options.anderson_history != 0) {
    const Call scope(f.call());
    fail("Anderson's acceleration is for fixed_point.");
  }
  const int64_t limit = options.max_iterations.value_or(kUsualNewtonLimit);
  return concluded(linear, f, [&] { return iterate_newton(f, tolerance, linear, guess, limit); }, limit, report);
}

}  // namespace lamina::internal
