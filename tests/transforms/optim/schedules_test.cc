#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(Schedules, WarmUpAndThenDecay) {
  const Tensor steps = arange(8);
  const ScheduleOptions options{.peak = 16, .end = 1, .warmup_steps = 2, .total_steps = 6};
  const double quarter = 7.5 * std::sqrt(0.5);
  EXPECT_TRUE(holds(linear_schedule(steps, options), {8}, {8, 16, 16, 12.25, 8.5, 4.75, 1, 1}));
  EXPECT_TRUE(holds(cosine_schedule(steps, options), {8}, {8, 16, 16, 8.5 + quarter, 8.5, 8.5 - quarter, 1, 1}));
  EXPECT_TRUE(holds(exponential_schedule(steps, options), {8}, {8, 16, 16, 8, 4, 2, 1, 1}));
  EXPECT_TRUE(holds(linear_schedule(1, {.peak = 4, .total_steps = 4}), {}, {3}));
  EXPECT_ERROR(cosine_schedule(0, {.peak = 1}), "total_steps must be above warmup_steps");
  EXPECT_ERROR(exponential_schedule(0, {.total_steps = 5}), "must be above 0");
}

TEST(WeightDecay, SparesThePathsOfNoDecay) {
  const std::map<std::string, Tensor> params = {{"a.weight", ones({})}, {"a.bias", ones({})}};
  const auto zero = tree_map(zeros_like, params);
  for (const auto& after :
       {adamw_step(adam_init(params), zero, {.learning_rate = 1, .weight_decay = 0.5, .no_decay = {"*.bias"}}).params,
        sgd_step(sgd_init(params), zero, {.learning_rate = 1, .weight_decay = 0.5, .no_decay = {"*.bias"}}).params}) {
    EXPECT_TRUE(holds(after.at("a.weight"), {}, {0.5}));
    EXPECT_TRUE(holds(after.at("a.bias"), {}, {1}));
  }
  EXPECT_ERROR(adam_step(adam_init(params), zero, {.no_decay = {"bias"}}), "no parameter has a path like \"bias\"");
}

TEST(FusedSteps, MatchThoseOfSmallParameters) {
  const Tensor w = randn({300, 500});
  const Tensor g = relu(randn({300, 500}));
  const auto two_steps = [](const Tensor& params, const Tensor& gradient) {
    auto adam = adam_init(params);
    auto sgd = sgd_init(params);
    for (int i = 0; i < 2; ++i) {
      adam = adamw_step(adam, gradient, {.learning_rate = 0.1 * (i + 1)});
      sgd = sgd_step(sgd, gradient, {.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.1, .nesterov = true});
    }
    return stack({adam.params, sgd.params}, -1);
  };
  EXPECT_TRUE(matches(two_steps(w, g)[7], two_steps(w[7], g[7])));
}

}  // namespace
}  // namespace lamina::test
