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
#include <lamina/transforms/solvers/rounding_noise.h>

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
  Tensor was_accurate;
  Progress progress;
  LAMINA_FIELDS(x, residual, image_changes, residual_changes, largest, amplification, was_accurate, progress);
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
                        zeros({}, kBool),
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
    judge(to, from, move);
    return to;
  }

  void judge(AndersonState& to, const AndersonState& from, const Tensor& move) const {
    const Tensor lagging = maximum(abs(move), to.amplification * abs(to.residual)) > tolerance_.at(to.x);
    to.was_accurate = ~any(lagging);
    // A residual can also vanish because x has run off to where it hides the step.
    const Tensor has_meaning = to.amplification * std::pow(epsilon_of(move.dtype()), 0.75) < 1;
    to.progress.end_where(to.was_accurate & from.was_accurate & has_meaning, SolverStatus::kConverged);

    // Unknowns that head for 0 are tried at 0 itself, since no step is small beside that.
    const Tensor is_small = abs(to.residual) <= std::sqrt(epsilon_of(move.dtype())) * to.largest;
    const Tensor has_stalled = length_of(to.residual) >= length_of(from.residual);
    const Tensor vanishing = lagging & is_vanishing(to.x, to.largest);
    const Tensor is_due = all(is_small) & (has_stalled | (any(vanishing) & all(eq(vanishing, lagging))));
    const Tensor candidate = where(vanishing, 0, to.x);
    const auto is_root = [&] {
      return is_root_up_to_rounding(
          map_.call(), [&](const Tensor& x) { return residual_at(x); }, candidate, to.progress.iteration);
    };
    const Tensor found = test_where(is_due & has_meaning & to.progress.goes_on(), is_root, /*otherwise=*/false);
    to.x = where(found, candidate, to.x);
    to.progress.end_where(found, SolverStatus::kConverged);
  }

  const System& map_;
  const Tolerance& tolerance_;
};

}  // namespace

Outcome accelerated(const System& map, const Tolerance& tolerance, const Tensor& guess, int64_t history,
                    int64_t limit) {
  constexpr int64_t kLongestHistory = 100;
  if (history < 0 || history > kLongestHistory) {
    const Call scope(map.call());
    fail("anderson must be from 0 to ", kLongestHistory, ", but is ", history, ".");
  }
  return Anderson(map, tolerance).solve(guess, std::min(history, guess.numel()), limit);
}

}  // namespace lamina::internal
