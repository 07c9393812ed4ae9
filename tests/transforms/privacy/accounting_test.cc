#include <cmath>
#include <numbers>
#include <vector>

#include "support/scratch.h"

namespace lamina::test {
namespace {

/// The exact epsilon of a Gaussian mechanism whose two means lie `distance` standard deviations apart.
double gaussian_epsilon(double distance, double delta) {
  const auto cdf = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
  double low = 0;
  double high = 600;
  for (int i = 0; i < 70; ++i) {
    const double e = (low + high) / 2;
    (cdf(distance / 2 - e / distance) - std::exp(e) * cdf(-distance / 2 - e / distance) > delta ? low : high) = e;
  }
  return low;
}

testing::AssertionResult is_just_above(double epsilon, double lowest, double highest) {
  if (epsilon >= lowest && epsilon <= highest + std::max(0.01 * highest, 0.002)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << epsilon << " is not just above " << lowest << " to " << highest;
}

TEST(Epsilon, IsJustAboveTheClosedFormWithoutSampling) {
  for (const double distance : {0.003, 0.1, 1.0, 12.0}) {
    for (const int64_t steps : {1, 7, 900}) {
      for (const double delta : {0.2, 1e-5, 1e-30}) {
        const double exact = gaussian_epsilon(distance, delta);
        EXPECT_TRUE(is_just_above(privacy::epsilon({std::sqrt(steps) / distance, 1, steps, delta}), exact, exact))
            << distance << ", " << steps << ", " << delta;
      }
    }
  }
}

TEST(Epsilon, IsNeverBelowTheClosedFormOfOneSampledStep) {
  for (const double noise : {0.6, 1.0, 4.0}) {
    for (const double rate : {1e-6, 1e-3, 0.3}) {
      for (const double delta : {1e-8, 1e-15, 1e-70, 1e-100}) {
        const double exact = std::log1p(rate * std::expm1(gaussian_epsilon(1 / noise, delta / rate)));
        EXPECT_TRUE(is_just_above(privacy::epsilon({noise, rate, 1, delta}), exact, delta > 1e-10 ? exact : INFINITY))
            << noise << ", " << rate << ", " << delta;
      }
    }
  }
}

TEST(Epsilon, AgreesWithGooglesAccountant) {
  struct Case {
    privacy::EpsilonOptions options;
    double optimistic, pessimistic;
  };
  // From dp-accounting 0.7.
  const std::vector<Case> cases = {
      {{2.15, 2048.0 / 60000, 1171, 1e-05}, 2.376688, 2.388400},
      {{1, 0.01, 1000, 1e-05}, 1.818237, 1.828238},
      {{0.6, 0.001, 20000, 1e-06}, 3.547866, 3.746804},
      {{30, 0.02, 500, 1e-05}, 0.042251, 0.042523},
      {{0.5, 0.1, 1, 1e-05}, 6.575530, 6.575540},
      {{0.8, 0.0001, 100, 1e-08}, 0.052761, 0.053746},
      {{0.7, 0.5, 30, 0.001}, 26.018283, 26.019783},
      {{5, 0.9, 200, 1e-09}, 18.073821, 18.083820},
      {{1.1, 0.004, 15000, 1e-05}, 2.145372, 2.295395},
      {{0.4, 0.01, 100, 1e-05}, 12.219498, 12.224688},
      {{1.5, 0.2, 3, 0.05}, 0.143263, 0.143293},
      {{0.9, 0.001, 300, 1e-10}, 0.816527, 0.819574},
  };
  for (const auto& [options, optimistic, pessimistic] : cases)
    EXPECT_TRUE(is_just_above(privacy::epsilon(options), std::max(optimistic, 0.999 * pessimistic), pessimistic));
}

TEST(Epsilon, RefusesImpossibleSettings) {
  EXPECT_EQ(privacy::epsilon({1, 0.5, 0, 1e-5}), 0);
  EXPECT_EQ(privacy::epsilon({1, 0, 10, 1e-5}), 0);
  EXPECT_ERROR(privacy::epsilon({0, 0.5, 10, 1e-5}), "noise_multiplier must be from 0.001");
  EXPECT_ERROR(privacy::epsilon({1, 1.5, 10, 1e-5}), "sampling_rate must be from 0 to 1");
  EXPECT_ERROR(privacy::epsilon({1, 0.5, 10, 0}), "delta must be from");
  EXPECT_ERROR(privacy::epsilon({.noise_multiplier = 1, .sampling_rate = 0.5, .delta = 1e-5}), "steps must be given");
  EXPECT_ERROR(privacy::noise_multiplier({.sampling_rate = 0.5, .steps = 1, .delta = 1e-5}), "epsilon must be given");
  EXPECT_ERROR(privacy::noise_multiplier({1e-9, 1, 1000, 1e-30}), "no noise_multiplier up to");
}

TEST(NoiseMultiplier, IsAboutTheLeastThatSuffices) {
  for (const double target : {0.3, 8.0}) {
    const double noise = privacy::noise_multiplier({target, 0.01, 1000, 1e-5});
    EXPECT_LE(privacy::epsilon({noise, 0.01, 1000, 1e-5}), target);
    EXPECT_GT(privacy::epsilon({0.998 * noise, 0.01, 1000, 1e-5}), target);
  }
}

TEST(Accountant, ComposesStepsThatDiffer) {
  for (const int kinds : {3, 40}) {
    privacy::Accountant accountant({.epsilon = INFINITY, .delta = 1e-6});
    double squared_distance = 0;
    for (int i = 0; i < kinds; ++i) {
      const double noise = 4 + 0.37 * i;
      accountant.charge({noise, 1, 2});
      squared_distance += 2 / (noise * noise);
    }
    const double exact = gaussian_epsilon(std::sqrt(squared_distance), 1e-6);
    EXPECT_TRUE(is_just_above(accountant.epsilon(), exact, exact));
  }
}

using SavedAccountant = WithFolder;

TEST_F(SavedAccountant, RefusesTheFirstStepPastItsBudgetAfterResuming) {
  struct State {
    Tensor weight = ones({2});
    privacy::Accountant accountant{{.epsilon = 1, .delta = 1e-5}};
    LAMINA_FIELDS(weight, accountant);
  };
  const privacy::Steps step{1.2, 0.02};
  State first;
  for (int i = 0; i < 50; ++i) first.accountant.charge(step);
  save_safetensors(path, first);

  privacy::Accountant resumed = load_safetensors<State>(path).accountant;
  EXPECT_EQ(resumed.epsilon(), first.accountant.epsilon());
  while (try_call([&] { resumed.charge(step); }).ok()) ASSERT_LT(resumed.steps(), 1000);
  EXPECT_FALSE(resumed.can_afford(step));
  EXPECT_ERROR(resumed.charge(step), "the privacy budget is spent");
  EXPECT_LE(privacy::epsilon({1.2, 0.02, resumed.steps(), 1e-5}), 1);
  EXPECT_GT(privacy::epsilon({1.2, 0.02, resumed.steps() + 1, 1e-5}), 1);
  EXPECT_FALSE(first.accountant.can_afford({0.5, 0.02}));

  save_safetensors(path, load_safetensors(path));
  EXPECT_ERROR(load_safetensors<State>(path).accountant.charge(step), "has lost its record");
  save_safetensors(path, Named{{"weight", ones({2})}});
  EXPECT_ERROR(load_safetensors<State>(path), "missing");
}

}  // namespace
}  // namespace lamina::test
