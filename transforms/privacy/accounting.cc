#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/transforms/privacy/accounting.h>
#include <lamina/transforms/privacy/composition.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace lamina::privacy {
namespace {

using internal::Call;
using internal::Cause;
using internal::fail;
using internal::least_epsilon;

constexpr double kLeastNoise = 1e-3;
constexpr double kMostNoise = 1e7;
constexpr int64_t kMostSteps = 1'000'000'000;

void check_setting(const char* name, double value, bool is_valid, const char* range) {
  if (std::isnan(value)) fail(name, " must be given, as a number ", range, ".");
  if (!is_valid) fail(name, " must be ", range, ", but is ", value, ".");
}

void check_delta(double delta) {
  check_setting("delta", delta, delta >= 1e-100 && delta < 1, "from 1e-100 to below 1");
}

void check_steps(const Steps& steps) {
  const auto [noise, rate, count] = steps;
  check_setting("noise_multiplier", noise, noise >= kLeastNoise && noise <= kMostNoise, "from 0.001 to 1e7");
  check_setting("sampling_rate", rate, rate >= 0 && rate <= 1, "from 0 to 1");
  if (count < 0 || count > kMostSteps) fail("the number of steps must be given, from 0 to 1e9.");
}

bool have_same_settings(const Steps& a, const Steps& b) {
  return a.noise_multiplier == b.noise_multiplier && a.sampling_rate == b.sampling_rate;
}

void append(std::vector<Steps>& history, const Steps& steps) {
  if (history.empty() || !have_same_settings(history.back(), steps)) return history.push_back(steps);
  history.back().count += steps.count;
}

}  // namespace

double epsilon(const EpsilonOptions& options) {
  const Call call("privacy::epsilon");
  const Steps steps{options.noise_multiplier, options.sampling_rate, options.steps};
  check_steps(steps);
  check_delta(options.delta);
  return least_epsilon({steps}, options.delta);
}

double noise_multiplier(const NoiseMultiplierOptions& options) {
  const Call call("privacy::noise_multiplier");
  check_setting("epsilon", options.epsilon, options.epsilon > 0 && options.epsilon < INFINITY, "finite and above 0");
  check_steps({1, options.sampling_rate, options.steps});
  check_delta(options.delta);
  const auto suffices = [&](double noise) {
    return least_epsilon({{noise, options.sampling_rate, options.steps}}, options.delta) <= options.epsilon;
  };
  double enough = 1;
  double too_little = kLeastNoise;
  for (; !suffices(enough); enough *= 2) {
    too_little = enough;
    if (2 * enough > kMostNoise) fail("no noise_multiplier up to 1e7 keeps within epsilon ", options.epsilon, ".");
  }
  constexpr double kAccuracy = 5e-4;
  while (enough - too_little > kAccuracy * enough) {
    const double middle = (enough + too_little) / 2;
    (suffices(middle) ? enough : too_little) = middle;
  }
  return enough;
}

Accountant::Accountant(const Budget& budget) : budget_(budget), steps_(zeros({}, kFloat64)) {
  const Call call("privacy::Accountant");
  check_setting("the budget's epsilon", budget.epsilon, budget.epsilon > 0, "above 0");
  check_delta(budget.delta);
}

void Accountant::charge(const Steps& steps) {
  const Call call("privacy::Accountant");
  check_steps(steps);
  const int64_t taken = this->steps();
  if (taken + steps.count > kMostSteps) fail("an accountant can hold at most 1e9 steps.");
  if (steps.count == 0) return;
  const Steps cleared = is_cleared(steps) ? cleared_ : look_ahead(steps);
  if (cleared.count == 0) {
    fail(Cause::kResourceExhausted, "the privacy budget is spent: after ", taken, " steps, ", steps.count,
         " more would take epsilon past ", budget_.epsilon, ". Ask can_afford before each step.");
  }
  Tensor total = full({}, taken + steps.count, kFloat64);
  append(history_, steps);
  steps_ = std::move(total);
  cleared_ = {cleared.noise_multiplier, cleared.sampling_rate, cleared.count - steps.count};
}

bool Accountant::can_afford(const Steps& steps) const {
  const Call call("privacy::Accountant");
  check_steps(steps);
  check_intact();
  return steps.count == 0 || is_cleared(steps) || fits(steps);
}

double Accountant::epsilon() const {
  const Call call("privacy::Accountant");
  check_intact();
  // The budget is an upper bound too, since each step was shown to keep within it.
  return std::min(least_epsilon(history_, budget_.delta), budget_.epsilon);
}

int64_t Accountant::steps() const {
  const Call call("privacy::Accountant");
  check_intact();
  return steps_.item<int64_t>();
}

void Accountant::check_intact() const {
  check_delta(budget_.delta);
  std::ranges::for_each(history_, check_steps);
  int64_t recorded = 0;
  for (const Steps& steps : history_) recorded += steps.count;
  if (steps_.defined() && steps_.item<int64_t>() == recorded) return;
  fail(Cause::kFailedPrecondition,
       "it has lost its record of the steps. It was moved from, or loaded from a file that was saved as a map of "
       "tensors rather than as a tree.");
}

bool Accountant::is_cleared(const Steps& steps) const {
  return steps.count <= cleared_.count && steps.noise_multiplier >= cleared_.noise_multiplier &&
         steps.sampling_rate <= cleared_.sampling_rate;
}

bool Accountant::fits(const Steps& steps) const {
  if (budget_.epsilon == INFINITY) return true;
  std::vector<Steps> all = history_;
  append(all, steps);
  return least_epsilon(all, budget_.delta) <= budget_.epsilon;
}

Steps Accountant::look_ahead(const Steps& next) const {
  // Settings that have just changed will go on changing, so what is cleared allows for some of that.
  constexpr double kDrift = 1.05;
  constexpr int64_t kFewestAhead = 64;
  Steps ahead = next;
  if (!history_.empty() && !have_same_settings(history_.back(), next))
    ahead = {std::max(next.noise_multiplier / kDrift, kLeastNoise), std::min(next.sampling_rate * kDrift, 1.0), 0};
  for (int64_t more = std::max(steps(), kFewestAhead); more > 0; more /= 4) {
    ahead.count = next.count + more;
    if (steps() + ahead.count <= kMostSteps && fits(ahead)) return ahead;
  }
  return {next.noise_multiplier, next.sampling_rate, fits(next) ? next.count : 0};
}

}  // namespace lamina::privacy
