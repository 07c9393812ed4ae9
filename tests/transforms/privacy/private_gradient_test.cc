#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

Tensor regression_loss(const Tensors& p, const Tensor& x, const Tensor& y) {
  return sum(square(linear(x, p[0], p[1]) - y));
}

class PrivateGradient : public testing::Test {
 protected:
  /// With every example and the least noise, times the number of units.
  Tensors total_with(privacy::GradOptions options, int64_t units) {
    options.noise_multiplier = 1e-3;
    options.sampling_rate = 1;
    options.insecure_seed = 0;
    return tree_map([&](const Tensor& g) { return g * units; },
                    privacy::grad(regression_loss, options)(accountant, params, xs, ys));
  }

  Tensors gradient_of(int64_t i) const { return grad(regression_loss)(params, xs[i], ys[i]); }

  static Tensors plus(const Tensors& total, const Tensors& term, double weight) {
    return tree_map([&](const Tensor& a, const Tensor& b) { return a + weight * b; }, total, term);
  }
  static double norm_of(const Tensors& x) { return tree_norm(x).item<double>(); }
  static void expect_near(const Tensors& a, const Tensors& b) { EXPECT_LT(norm_of(plus(a, b, -1)), 0.015); }

  static constexpr int64_t kExamples = 23;
  Sampler sampler{"private"};
  privacy::Accountant accountant{{.epsilon = INFINITY, .delta = 1e-5}};
  Tensors params = {sampler.uniform({2, 3}), sampler.uniform({2})};
  Tensors zero = tree_map(zeros_like, params);
  Tensor xs = sampler.uniform({kExamples, 3});
  Tensor ys = sampler.uniform({kExamples, 2});
};

TEST_F(PrivateGradient, ClipsInEachWayAsALoopDoes) {
  constexpr double kNorm = 2;
  Tensors flat = zero;
  Tensors per_layer = zero;
  Tensors automatic = zero;
  for (int64_t i = 0; i < kExamples; ++i) {
    Tensors g = gradient_of(i);
    flat = plus(flat, g, std::min(kNorm / norm_of(g), 1.0));
    automatic = plus(automatic, g, kNorm / (norm_of(g) + 0.01));
    for (Tensor& x : g) x *= std::min(kNorm / std::sqrt(2.0) / norm_of({x}), 1.0);
    per_layer = plus(per_layer, g, 1);
  }
  for (const int64_t micro_batch_size : {1, 9, 100}) {
    expect_near(total_with({.max_norm = kNorm, .micro_batch_size = micro_batch_size}, kExamples), flat);
    expect_near(total_with({.max_norm = kNorm, .clipping = privacy::kPerLayer, .micro_batch_size = micro_batch_size},
                           kExamples),
                per_layer);
    expect_near(total_with({.max_norm = kNorm, .clipping = privacy::kAutomatic, .micro_batch_size = micro_batch_size},
                           kExamples),
                automatic);
  }
  EXPECT_EQ(accountant.steps(), 9);
}

TEST_F(PrivateGradient, ClipsTheMeanOfEachUser) {
  const Tensor users = remainder(square(arange(kExamples, kInt64)), 13) * 100 - 7;
  std::map<int64_t, std::vector<int64_t>> examples;
  for (int64_t i = 0; i < kExamples; ++i) examples[users[i].item<int64_t>()].push_back(i);
  Tensors expected = zero;
  for (const auto& [user, own] : examples) {
    Tensors mean = zero;
    for (const int64_t i : own) mean = plus(mean, gradient_of(i), 1 / static_cast<double>(own.size()));
    expected = plus(expected, mean, std::min(1 / norm_of(mean), 1.0));
  }
  expect_near(total_with({.micro_batch_size = 8, .groups = users}, std::ssize(examples)), expected);
}

TEST_F(PrivateGradient, IgnoresAnExampleThatIsNotFinite) {
  const Tensors all = total_with({}, kExamples);
  const Tensors last = gradient_of(kExamples - 1);
  xs = index_put(xs, {-1, 0}, NAN);
  expect_near(total_with({}, kExamples), plus(all, last, -std::min(1 / norm_of(last), 1.0)));
}

TEST_F(PrivateGradient, AddsTheWholeNoiseToAnEmptySample) {
  const auto loss = [](const Tensor& w, const Tensor& x) { return sum(w * x); };
  const auto step =
      privacy::grad(loss, {.noise_multiplier = 2, .sampling_rate = 1e-12, .max_norm = 3, .insecure_seed = 1});
  const Tensor first = step(accountant, zeros({20'000}), ones({5})) * 5e-12;
  EXPECT_NEAR(stddev(first).item<double>(), 6, 0.15);
  EXPECT_FALSE(first == step(accountant, zeros({20'000}), ones({5})) * 5e-12);
}

TEST_F(PrivateGradient, CannotEscapeItsAccountant) {
  privacy::Accountant strict({.epsilon = 0.1, .delta = 1e-5});
  const auto step = privacy::grad(regression_loss, {.noise_multiplier = 1, .sampling_rate = 0.5});
  EXPECT_ERROR(step(strict, params, xs, ys), "the privacy budget is spent");
  EXPECT_ERROR(jit([&](const Tensors& p) { return step(accountant, p, xs, ys); }, params),
               "cannot be called inside jit");
  EXPECT_ERROR(privacy::grad(regression_loss, {.sampling_rate = 0.5})(accountant, params, xs, ys),
               "noise_multiplier must be given");
  EXPECT_ERROR(step(accountant, params, xs, ys[Slice(1)]), "must hold all the examples");
  EXPECT_EQ(accountant.steps(), 0);
}

// Plants an example whose gradient is far past the limit, and tests for it with the best threshold.
TEST_F(PrivateGradient, LeaksNoMoreThanItClaimsInAnAudit) {
  constexpr double kNoise = 2;
  constexpr double kRate = 0.5;
  constexpr double kDelta = 0.05;
  constexpr int kTrials = 3000;
  constexpr double kChance = 0.03;
  const double claimed = privacy::epsilon({kNoise, kRate, 1, kDelta});
  const auto delta_found = [&](double noise) {
    const auto step = privacy::grad([](const Tensor& w, const Tensor& x) { return w * x; },
                                    {.noise_multiplier = noise, .sampling_rate = kRate, .insecure_seed = 5});
    const double threshold = 0.5 + noise * noise * std::log1p(std::expm1(claimed) / kRate);
    const auto share_above = [&](const Tensor& data) {
      double count = 0;
      for (int trial = 0; trial < kTrials; ++trial)
        count += step(accountant, zeros({}), data).item<double>() * kRate * data.size(0) > threshold ? 1 : 0;
      return count / kTrials;
    };
    const double with_example = share_above(tensor({0.0F, 0.0F, 1e6F}));
    return with_example - std::exp(claimed) * share_above(zeros({2}));
  };
  EXPECT_LT(delta_found(kNoise), kDelta + kChance);
  EXPECT_GT(delta_found(kNoise / 2), kDelta + kChance);
}

}  // namespace
}  // namespace lamina::test
