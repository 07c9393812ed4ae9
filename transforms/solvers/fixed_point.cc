#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/solvers/anderson.h>
#include <lamina/transforms/solvers/outcome.h>
#include <lamina/transforms/solvers/rounding_noise.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/solvers/tolerance.h>

#include <cmath>

namespace lamina::internal {
namespace {

struct ContractionState {
  Tensor x;
  Tensor step;          ///< The one that led to `x`.
  Tensor largest;       ///< The largest size that each unknown has had,
  Tensor longest_step;  ///< its longest step,
  Tensor reversed;      ///< and whether it has ever turned back.
  Tensor next_probe;    ///< The first iteration at which the costly tests may be tried again.
  Tensor last_doubt;    ///< The last iteration at which some unknown seemed outside its tolerance.
  Progress progress;
  LAMINA_FIELDS(x, step, largest, longest_step, reversed, next_probe, last_doubt, progress);
};

class Contraction {
 public:
  Contraction(const System& map, const Tolerance& tolerance) : map_(map), tolerance_(tolerance) {}

  Outcome solve(const Tensor& guess, int64_t limit) const {
    const Tensor x = map_(guess);
    const Tensor step = x - guess;
    ContractionState state{.x = x,
                           .step = step,
                           .largest = maximum(abs(guess), abs(x)),
                           .longest_step = abs(step),
                           .reversed = zeros(x.shape(), kBool),
                           .next_probe = zeros({}, kInt64),
                           .last_doubt = zeros({}, kInt64),
                           .progress = {all(isfinite(x)), all(eq(step, 0))}};
    auto goes_on = [](const ContractionState& at) { return at.progress.goes_on(); };
    auto next = [&](const ContractionState& from) { return advance(from); };
    loop_as(map_.call(), goes_on, next, state, {.max_iterations = limit, .stop_at_limit = true});
    state.progress.end_where(state.last_doubt + kFewestConfirmations <= limit, SolverStatus::kConverged);
    return {state.x, state.progress};
  }

 private:
  ContractionState advance(const ContractionState& from) const {
    ContractionState to = from;
    to.progress.iteration += 1;
    to.x = map_(from.x);
    to.progress.end_where(~all(isfinite(to.x)), SolverStatus::kNotFinite);
    to.step = to.x - from.x;
    to.largest = maximum(from.largest, abs(to.x));
    to.longest_step = maximum(from.longest_step, abs(to.step));
    to.reversed = logical_or(from.reversed, sign(to.step) * sign(from.step) < 0);
    const Tensor at_rest = is_at_rest(to);
    const Tensor accurate = logical_or(at_rest, seems_accurate(to, from.step));
    to.last_doubt = where(all(accurate), from.last_doubt, to.progress.iteration);
    // A mode that dies quickly can hide a slow one, which shows once the first has lost half as many digits again.
    const Tensor is_confirmed = to.last_doubt * 3 + 2 * kFewestConfirmations <= 2 * to.progress.iteration;
    to.progress.end_where(all(at_rest) | is_confirmed, SolverStatus::kConverged);
    return cond(
        to.progress.goes_on() & is_worth_probing(to, from.step, accurate), [&] { return probe(to, accurate); },
        [&] { return to; });
  }

  static Tensor rounding_of(const Tensor& x) {
    return epsilon_of(x.dtype()) * (abs(x) + smallest_normal_of(x.dtype()));
  }

  /// For each unknown, whether its steps are down to its rounding.
  static Tensor is_at_rest(const ContractionState& at) {
    const Tensor length = abs(at.step);
    // A steady drift, as of x + 1, can be as small as the rounding of a large x.
    const Tensor has_slowed = logical_or(at.reversed, 4 * length <= at.longest_step);
    return logical_and(has_slowed, length <= 2 * rounding_of(at.x));
  }

  /// For each unknown, whether the steps still to come seem to add up to less than its tolerance.
  Tensor seems_accurate(const ContractionState& at, const Tensor& step_before) const {
    const Tensor length = abs(at.step);
    // Steps that shrink by a factor r add up to 1 / (1 - r) times the first. That is Aitken's estimate, taken here only
    // from what rounding cannot explain.
    const Tensor bend = maximum(abs(at.step - step_before) - 3 * rounding_of(at.x), 0);
    return length * where(length > bend, length / bend, 1) <= tolerance_.at(at.x);
  }

  /// Whether the unknowns that lag seem to be either on their way to 0, or tossed about by rounding.
  static Tensor is_worth_probing(const ContractionState& at, const Tensor& step_before, const Tensor& accurate) {
    constexpr int64_t kPatience = 64;
    const Tensor longest = amax(where(accurate, 0, abs(at.step)));
    const Tensor grows = longest >= amax(where(accurate, 0, abs(step_before)));
    // Early on, steps that grow are seldom noise unless they are small.
    const Tensor is_small = longest <= std::sqrt(epsilon_of(at.x.dtype())) * amax(at.largest);
    const Tensor stalled = logical_and(grows, logical_or(is_small, at.progress.iteration >= kPatience));
    const Tensor explained = logical_or(is_vanishing(at.x, at.largest), logical_and(stalled, at.reversed));
    const Tensor is_due = logical_and(logical_not(all(accurate)), at.next_probe <= at.progress.iteration);
    return logical_and(is_due, all(logical_or(accurate, explained)));
  }

  ContractionState probe(ContractionState at, const Tensor& accurate) const {
    const auto residual = [&](const Tensor& x) { return map_(x) - x; };
    const Tensor noise = rounding_noise(map_.call(), residual, at.x, at.progress.iteration);
    const Tensor settled = logical_or(accurate, logical_and(at.reversed, abs(residual(at.x)) <= noise));
    const Tensor zero = tends_to_zero(at.x, logical_and(is_vanishing(at.x, at.largest), logical_not(settled)));
    const Tensor solved = all(settled | zero);
    at.progress.end_where(solved, SolverStatus::kConverged);
    at.x = where(solved & zero, 0, at.x);
    at.next_probe = at.progress.iteration + floor_divide(at.progress.iteration, 8) + 2;
    return at;
  }

  /// A limit of 0 has no scale on which steps become small. This skips ahead to where the `candidates` are almost too
  /// small for the dtype, and says which of them still shrink there.
  Tensor tends_to_zero(const Tensor& x, const Tensor& candidates) const {
    const double least = smallest_normal_of(x.dtype());
    const double tiny = least / epsilon_of(x.dtype());
    const Tensor size = maximum(amax(where(candidates, abs(x), 0)), least);
    return logical_and(candidates, abs(map_(where(candidates, x / size * tiny, x))) <= tiny);
  }

  static constexpr int64_t kFewestConfirmations = 2;

  const System& map_;
  const Tolerance& tolerance_;
};

}  // namespace

Tensor run_fixed_point(const SolverOptions& options, SolverReport* report, VectorFunction step, const Tensor& guess) {
  const System map("fixed_point", "the step", step);
  const Tolerance tolerance(map.call(), options.rtol, options.atol, guess.dtype());
  const int64_t limit = options.max_iterations.value_or(10'000);
  const LinearSolver linear(map.call(), options.linear);
  const auto iterate = [&] {
    return options.anderson_history != 0 ? accelerated(map, tolerance, linear, guess, options.anderson_history, limit)
                                         : Contraction(map, tolerance).solve(guess, limit);
  };
  return concluded(linear, [&](const Tensor& x) { return map(x) - x; }, iterate, limit, report);
}

}  // namespace lamina::internal
