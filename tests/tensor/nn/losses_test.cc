// Losses where a probability is zero, and calls that are easy to get wrong.
#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

void expect_value_and_slopes(const std::function<Tensor(const Tensor&)>& f, const Tensor& x, double value,
                             const Numbers& slopes) {
  EXPECT_TRUE(holds(f(x), {}, {value}));
  EXPECT_TRUE(holds(jacrev(f)(x), x.shape(), slopes));
  EXPECT_TRUE(holds(jacfwd(f)(x), x.shape(), slopes));
}

TEST(Losses, AnImpossibleOutcomeAddsNothing) {
  const Tensor ruled_out = tensor({-INFINITY, 0});
  const Tensor certain = tensor({0.0F, 1});
  expect_value_and_slopes([&](const Tensor& x) { return cross_entropy(x, certain); }, ruled_out, 0, {0, 0});
  expect_value_and_slopes([&](const Tensor& x) { return kl_div(x, certain, kSum); }, ruled_out, 0, {0, -1});
  expect_value_and_slopes(
      [&](const Tensor& x) { return kl_div(x, ruled_out, {.reduction = kSum, .log_target = true}); }, ruled_out, 0,
      {0, -1});
  expect_value_and_slopes([&](const Tensor& x) { return binary_cross_entropy_with_logits(x, certain); },
                          tensor({-INFINITY, INFINITY}), 0, {0, 0});
  const CrossEntropyOptions smoothed{.weight = certain, .reduction = kSum, .label_smoothing = 0.1};
  expect_value_and_slopes([&](const Tensor& x) { return cross_entropy(x, tensor(1), smoothed); }, ruled_out, 0, {0, 0});
}

TEST(Losses, ATeacherThatUnderflowsHasNoSlope) {
  const auto distillation = [](const Tensor& teacher) {
    return kl_div(log_softmax(zeros({2}), 0), softmax(teacher, 0), kSum);
  };
  for (const float logit : {-80.0F, -100.0F, -104.0F, -110.0F, -1e4F}) {
    expect_value_and_slopes(distillation, tensor({logit, 0}), std::log(2), {0, 0});
  }
}

TEST(Losses, AnIgnoredExampleHasNoEffectEvenIfItIsNan) {
  for (const std::optional<Tensor>& weight : {std::optional<Tensor>(), std::optional(ones({2}))}) {
    const auto loss = [&](const Tensor& x) { return cross_entropy(x, tensor({0, -100}), {.weight = weight}); };
    expect_value_and_slopes(loss, tensor({{0, 0}, {NAN, INFINITY}}), std::log(2), {-0.5, 0.5, 0, 0});
  }
}

TEST(Losses, RefuseToCompareEachInputWithEveryTarget) {
  const Tensor column = ones({3, 1});
  const Tensor row = zeros({3});
  EXPECT_ERROR(mse_loss(column, row), "would broadcast to [3, 3]");
  EXPECT_ERROR(l1_loss(row, column), "would broadcast to [3, 3]");
  EXPECT_ERROR(huber_loss(column, row), "would broadcast to [3, 3]");
  EXPECT_ERROR(smooth_l1_loss(column, row), "would broadcast to [3, 3]");
  EXPECT_ERROR(kl_div(column, row), "would broadcast to [3, 3]");
  EXPECT_TRUE(holds(mse_loss(ones({2, 3}), row), {}, {1}));
}

TEST(Losses, RefuseAMeanThatCancelsTheWeight) {
  const Tensor weight = tensor({3.0F, 1});
  EXPECT_ERROR(cross_entropy(zeros({2}), tensor(0), {.weight = weight}), "kSum");
  const auto as_batch = [&](const Tensor& x) { return cross_entropy(x[kNewAxis], tensor({0}), {.weight = weight}); };
  EXPECT_ERROR(vmap(as_batch)(zeros({3, 2})), "kSum");
  EXPECT_ERROR(nll_loss(zeros({2}), tensor(0), {.weight = weight}), "kSum");
  EXPECT_TRUE(
      holds(cross_entropy(zeros({2}), tensor(0), {.weight = weight, .reduction = kSum}), {}, {3 * std::log(2)}));
}

TEST(Losses, ATinyProbabilityHasItsFullSlope) {
  EXPECT_TRUE(
      has_digits(grad([](const Tensor& p) { return binary_cross_entropy(p, ones({})); })(tensor(1e-20F)), {-1e20}));
}

}  // namespace
}  // namespace lamina::test
