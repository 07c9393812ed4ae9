#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

struct Line {
  Tensor slope, offset;
  LAMINA_FIELDS(slope, offset);
};

TEST(Optimizers, SgdMatchesStepsWorkedByHand) {
  const auto two_steps = [](const SgdOptions& options) {
    return sgd_step(sgd_step(sgd_init(tensor(1.0)), tensor(2.0), options), tensor(-1.0), options).params;
  };
  EXPECT_TRUE(holds(two_steps({.learning_rate = 0.1}), {}, {0.9}));
  // The velocities are 2 and 0.8.
  EXPECT_TRUE(holds(two_steps({.learning_rate = 0.1, .momentum = 0.9}), {}, {0.72}));
  // The steps are 2 + 1.8 and -1 + 0.72.
  EXPECT_TRUE(holds(two_steps({.learning_rate = 0.1, .momentum = 0.9, .nesterov = true}), {}, {0.648}));
  // The velocities are 2.5 and 2.25 - 1 + 0.375.
  EXPECT_TRUE(holds(two_steps({.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.5}), {}, {0.5875}));
}

TEST(Optimizers, AdamAndAdamWMatchAScalarLoop) {
  for (const bool decoupled : {false, true}) {
    auto state = adam_init(tensor(1.5));
    double p = 1.5, m = 0, v = 0, t = 0;
    for (double g : {0.3, -2.0, 0.0, 0.7}) {
      state = decoupled ? adamw_step(state, tensor(g), {0.1, 0.8, 0.95, 0.01, 0.2})
                        : adam_step(state, tensor(g), {0.1, 0.8, 0.95, 0.01, 0.2});
      decoupled ? p *= 1 - 0.1 * 0.2 : g += 0.2 * p;
      m = 0.8 * m + 0.2 * g;
      v = 0.95 * v + 0.05 * g * g;
      ++t;
      p -= 0.1 * m / (1 - std::pow(0.8, t)) / (std::sqrt(v / (1 - std::pow(0.95, t))) + 0.01);
      EXPECT_TRUE(holds(state.params, {}, {p}));
    }
  }
}

TEST(Optimizers, KeepDtypesAndLeaveTheOldStateAlone) {
  const auto before = adam_init(Line{ones({2}), ones({})});
  const Line gradient = {tensor({3.0, -3.0}), tensor(0.0)};
  const Line after = adamw_step(before, gradient, {.learning_rate = tensor(0.5)}).params;
  EXPECT_TRUE(matches(after.slope, tensor({0.495F, 1.495F})));
  EXPECT_TRUE(matches(after.offset, tensor(0.995F)));
  EXPECT_TRUE(matches(sgd_step(sgd_init(before.params), gradient).params.offset, tensor(1.0F)));
  EXPECT_TRUE(holds(before.params.slope, {2}, {1, 1}));
  EXPECT_TRUE(holds(before.second_moment.slope, {2}, {0, 0}));
  EXPECT_TRUE(holds(before.steps, {}, {0}));
}

/// The parameters after steps of each optimiser, with every hyperparameter taken from `h`.
Tensor trained(const Tensor& start, const Tensor& h) {
  const auto gradient = grad([](const Tensor& p) { return sum(p * sin(p)); });
  auto sgd = sgd_init(start);
  for (const bool nesterov : {false, true}) sgd = sgd_step(sgd, gradient(sgd.params), {h[0], h[1], h[4], nesterov});
  auto adam = adam_init(sgd.params);
  adam = adam_step(adam, gradient(adam.params), {h[0], h[1], h[2], h[3], h[4]});
  return adamw_step(adam, gradient(adam.params), {h[0], h[1], h[2], h[3], h[4]}).params;
}

TEST(Optimizers, DifferentiateByParametersAndHyperparameters) {
  const auto inputs = std::make_tuple(tensor({0.7, -1.2}), tensor({0.1, 0.8, 0.9, 0.05, 0.2}));
  EXPECT_TRUE(gradcheck(trained, inputs));
  EXPECT_TRUE(gradgradcheck(trained, inputs));
}

TEST(Optimizers, AdamHasTheRightDerivativeAtAZeroGradient) {
  // The first step is -rate g / (|g| + eps).
  const auto step = [](const Tensor& g) {
    return adam_step(adam_init(tensor(1.0)), g, {.learning_rate = 0.1, .eps = 0.01}).params;
  };
  EXPECT_TRUE(holds(grad(step)(tensor(0.0)), {}, {-10}));
  EXPECT_TRUE(holds(jacfwd(step)(tensor(0.0)), {}, {-10}));
  EXPECT_TRUE(std::isfinite(grad(grad(step))(tensor(0.0)).item<double>()));
}

TEST(Optimizers, MapOverHyperparametersAndStates) {
  const Tensor start = tensor({0.7, -1.2});
  const Tensor h = tensor({{0.1, 0.8, 0.9, 0.05, 0.2}, {0.3, 0, 0.5, 1e-8, 0}});
  EXPECT_TRUE(matches(vmap(trained, {.in_dims = {kUnmapped, 0}})(start, h),
                      stack({trained(start, h[0]), trained(start, h[1])})));

  const auto step = [](const AdamState<Tensor>& state) { return adam_step(state, cos(state.params)); };
  const auto fresh = adam_init(start);
  const auto next = tree_unstack(vmap(step)(tree_stack({fresh, step(fresh)})));
  EXPECT_TRUE(matches(next[0].params, step(fresh).params));
  EXPECT_TRUE(matches(next[1].params, step(step(fresh)).params));
}

TEST(Optimizers, TheTensorsInOptionsAreLeaves) {
  const auto moved = [](const SgdOptions& options) {
    return sgd_step(sgd_init(tensor(1.0)), tensor(3.0), options).params;
  };
  EXPECT_TRUE(holds(vmap(moved)(SgdOptions{.learning_rate = tensor({0.1, 0.2})}), {2}, {0.7, 0.4}));
  EXPECT_TRUE(holds(grad(moved)(SgdOptions{.learning_rate = tensor(0.1)}).learning_rate.tensor(), {}, {-3}));
}

TEST(Optimizers, CheckTheirInput) {
  const Line line = {ones({2}), ones({})};
  EXPECT_ERROR(sgd_init(Line{ones({2}), tensor(1)}), "sgd_init: params (offset) must be floating");
  EXPECT_ERROR(adam_init(Line{}), "adam_init: params (slope) is an undefined tensor");
  EXPECT_ERROR(sgd_step(sgd_init(line), {ones({4, 2}), ones({4})}), "sgd_step: gradients (slope) has shape [4, 2]");
  EXPECT_ERROR(sgd_step(sgd_init(line), line, {.learning_rate = -1}), "sgd_step: learning_rate must be");
  EXPECT_ERROR(sgd_step(sgd_init(line), line, {.momentum = ones({2})}), "momentum must be a number or a 0-d tensor");
  EXPECT_ERROR(adam_step(adam_init(line), line, {.beta2 = 1}), "adam_step: beta2 must be at least 0 and below 1");
  EXPECT_ERROR(adamw_step(adam_init(line), line, {.beta1 = tensor(1.0)}), "adamw_step: beta1 must be at least 0");
  EXPECT_ERROR(adam_step(tree_stack({adam_init(line)}), tree_stack({line})), "Use vmap to step a stack");
}

}  // namespace
}  // namespace lamina::test
