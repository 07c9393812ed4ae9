#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/solvers/anderson.h>
#include <lamina/transforms/solvers/newton.h>

#include <cmath>

namespace lamina::internal {
namespace {

struct AndersonState {
  Tensor x;
  Tensor residual;          ///< The step that the map takes from `x`.
  Tensor image_changes;     ///< A row for each of the last iterations: how the map's value changed,
  Tensor residual_changes;  ///< and how the residual did.
  Tensor largest;           ///< The largest size that each unknown has had.
  Tensor amplification;     ///< The most by which `x` has had to move, for each unit that the residual did.
  Progress progress;
  LAMINA_FIELDS(x, residual, image_changes, residual_changes, largest, amplification, progress);
};

class Anderson {
 public:
  Anderson(const System& map, const Tolerance& tolerance) : map_(map), tolerance_(tolerance) {}

  Outcome solve(const Tensor& guess, int64_t history, int64_t limit) const {
    const Tensor residual = residual_at(guess);
    const Tensor no_changes = zeros({history, guess.numel()}, guess.dtype());
    AndersonState state{guess,
                        residual,
                        no_changes,
                        no_changes,
                        maximum(abs(guess), abs(guess + residual)),
                        ones({}, guess.dtype()),

                        Progress(all(isfinite(residual)), all(eq(residual, 0)))};
    auto goes_on = [](const AndersonState& at) { return at.progress.goes_on(); };
    auto next = [&](const AndersonState& from) { return advance(from); };
    loop_as(map_.call(), goes_on, next, state, {.max_iterations = limit, .stop_at_limit = true});
    return {state.x, state.progress};
  }

 private:
  Tensor residual_at(const Tensor& x) const { return map_(x) - x; }

  /// The weights of the changes whose sum is nearest to the residual, with each unknown in its own units.
  static Tensor mixture(const AndersonState& at) {
    const Tensor units = nonzero_or_one(at.largest);
    const Tensor changes = (at.residual_changes / units).to(kFloat64);
    const Tensor lengths = nonzero_or_one(sqrt(sum(square(changes), 1)));
    const Tensor directions = changes / as_column(lengths);
    const Tensor gram = matmul(directions, transposed(directions)) + 1e-12 * eye(changes.size(0), kFloat64);
    const Tensor weights =
        linalg::solve_ex(gram, matmul(directions, (at.residual / units).to(kFloat64))).result / lengths;
    return where(all(isfinite(weights)), weights, 0).to(at.x.dtype());
  }

  AndersonState advance(const AndersonState& from) const {
    using Point = std::pair<Tensor, Tensor>;
    const auto point_at = [&](const Tensor& x) { return Point(x, residual_at(x)); };
    const Tensor plain = from.x + from.residual;
    const Point tried = point_at(plain - matmul(mixture(from), from.image_changes));
    // A leap that makes things much worse gives way to the map's own step.
    const Tensor units = nonzero_or_one(from.largest);
    const Tensor is_sound = length_of(tried.second / units) <= 2 * length_of(from.residual / units);
    AndersonState to = from;
    std::tie(to.x, to.residual) = cond(is_sound, [&] { return Point(tried); }, [&] { return point_at(plain); });
    to.progress.iteration += 1;
    to.progress.end_where(~all(isfinite(to.residual)), SolverStatus::kNotFinite);

    const Tensor move = to.x - from.x;
    const Tensor change = to.residual - from.residual;
    const auto pushed = [](const Tensor& row, const Tensor& rows) {
      return cat({unsqueeze(row, 0), narrow(rows, 0, 0, rows.size(0) - 1)});
    };
    to.image_changes = pushed(move + change, from.image_changes);
    to.residual_changes = pushed(change, from.residual_changes);
    to.largest = maximum(from.largest, abs(to.x));
    const Tensor rounding = epsilon_of(move.dtype()) * length_of(to.x / units);
    to.amplification =
        maximum(from.amplification, length_of(move / units) / nonzero_or_one(length_of(change / units) + rounding));
    const Tensor seems_accurate =
        all(maximum(abs(move), to.amplification * abs(to.residual)) <= tolerance_.at(to.largest));
    const Tensor is_small = all(abs(to.residual) <= 16 * epsilon_of(move.dtype()) * amax(to.largest));
    const Tensor has_stalled = is_small & (length_of(to.residual) >= length_of(from.residual));
    // A residual can also vanish because x has run off to where it hides the step.
    const Tensor has_meaning = to.amplification * std::pow(epsilon_of(move.dtype()), 0.75) < 1;
    to.progress.end_where((seems_accurate | has_stalled) & has_meaning, SolverStatus::kConverged);
    return to;
  }

  const System& map_;
  const Tolerance& tolerance_;
};

}  // namespace

Outcome accelerated(const System& map, const Tolerance& tolerance, const LinearSolver& linear, const Tensor& guess,
                    int64_t history, int64_t limit) {
  constexpr int64_t kLongestHistory = 100;
  if (history < 0 || history > kLongestHistory) {
    const Call scope(map.call());
    fail("anderson_history must be from 0 to ", kLongestHistory, ", but is ", history, ".");
  }
  const Outcome near = Anderson(map, tolerance).solve(guess, std::min(history, guess.numel()), limit);
  // A slow mode can hide in a small residual, and only the Jacobian shows it.
  const auto confirm = [&] {
    const auto residual = [&](const Tensor& x) { return map(x) - x; };
    Outcome confirmed =
        iterate_newton(System(map.call(), "the step", residual), tolerance, linear, near.x, kUsualNewtonLimit);
    confirmed.progress.iteration += near.progress.iteration;
    return confirmed;
  };
  return cond(eq(near.progress.status, SolverStatus::kConverged), confirm, [&] { return Outcome(near); });
}

}  // namespace lamina::internal
