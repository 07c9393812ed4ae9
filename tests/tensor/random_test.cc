// The distributions, against their probabilities. Bounds are five standard errors.
#include <cmath>
#include <numbers>

#include "support/checks.h"

namespace lamina::test {
namespace {

constexpr int64_t kDraws = 40000;

void expect_frequencies(const Tensor& draws, const Numbers& probabilities) {
  Numbers counts(probabilities.size());
  for (const int64_t draw : draws.to_vector<int64_t>()) ++counts.at(draw);
  for (size_t i = 0; i < counts.size(); ++i) {
    const double p = probabilities[i];
    EXPECT_NEAR(counts[i] / kDraws, p, 5 * std::sqrt(p * (1 - p) / kDraws)) << "outcome " << i;
  }
}

TEST(Distributions, HaveTheirFrequencies) {
  const Tensor keys = split_key(random_key(3), 6);
  expect_frequencies(rand(keys[0], {kDraws}) * 4, {0.25, 0.25, 0.25, 0.25});
  const double within_one = std::erf(1 / std::numbers::sqrt2);
  expect_frequencies(clamp(floor(randn(keys[1], {kDraws})), -2, 1) + 2,
                     {(1 - within_one) / 2, within_one / 2, within_one / 2, (1 - within_one) / 2});
  expect_frequencies(randint(keys[2], -1, 2, {kDraws}) + 1, {1.0 / 3, 1.0 / 3, 1.0 / 3});
  expect_frequencies(bernoulli(keys[3], full({kDraws}, 0.2)), {0.8, 0.2});
  expect_frequencies(multinomial(keys[4], tensor({0.0, 1, 0, 3, 0}), kDraws, true), {0, 0.25, 0, 0.75, 0});
  expect_frequencies(vmap([](const Tensor& key) { return randperm(key, 4)[0]; })(split_key(keys[5], kDraws)),
                     {0.25, 0.25, 0.25, 0.25});
}

TEST(Distributions, MultinomialWithoutReplacementDrawsFromWhatIsLeft) {
  const Tensor draws = multinomial(random_key(4), expand(tensor({1.0, 0, 1, 2}), {kDraws, 4}), 2);
  expect_frequencies(draws[{Slice(), 0}], {0.25, 0, 0.25, 0.5});
  expect_frequencies(draws[{Slice(), 1}], {1.0 / 3, 0, 1.0 / 3, 1.0 / 3});
}

TEST(Distributions, RefuseBadParametersEvenInsideVmap) {
  EXPECT_ERROR(randint(2, 2, {1}), "randint: the range");
  EXPECT_ERROR(randint(0, 300, {1}, kUInt8), "randint: the value 299");
  EXPECT_ERROR(vmap(bernoulli, {.randomness = kDifferent})(tensor({0.5, 1.5})), "bernoulli: probabilities");
  EXPECT_ERROR(multinomial(tensor({1.0, -1}), 1), "multinomial: weights");
  EXPECT_ERROR(multinomial(tensor({1.0, 0}), 2), "multinomial: too few");
}

TEST(Distributions, DoNotDependOnChunksAtAnyLevel) {
  const auto draw = [](int64_t outer, int64_t inner) {
    manual_seed(5);
    const auto noisy = [](const Tensor& x) { return x + rand({2}) + randint(0, 100, {}); };
    const auto row = vmap(noisy, {.randomness = kDifferent, .chunk_size = inner});
    const Tensor numbers = vmap(row, {.randomness = kDifferent, .chunk_size = outer})(zeros({3, 4}));
    return cat({flatten(numbers), rand({1})});
  };
  const Tensor whole = draw(3, 4);
  EXPECT_EQ(values_of(draw(2, 3)), values_of(whole));
  EXPECT_GT(amin(diff(sort(whole).values)).item<double>(), 0);
}

TEST(Generator, ResumesFromASavedState) {
  const Tensor before = randn({3});
  const Tensor state = get_rng_state();
  const Tensor after = randn({3});
  manual_seed(9);
  set_rng_state(state);
  EXPECT_EQ(randn({3}), after);
  EXPECT_NE(before, after);
  EXPECT_ERROR(set_rng_state(zeros({5})), "set_rng_state");
}

TEST(Generator, GivesEveryModeOfDifferentiationTheSameDraws) {
  const auto noisy = [](const Tensor& w) { return sum(w * randn({2}) + w * dropout(ones({2}), 0.5)); };
  const auto seeded = [](const auto& f) {
    manual_seed(3);
    const Tensor result = f(ones({2}));
    return cat({result, rand({1})});
  };
  const Tensor expected = seeded(grad(noisy));
  EXPECT_TRUE(matches(seeded(jacrev(noisy)), expected));
  EXPECT_TRUE(matches(seeded(jacfwd(noisy)), expected));
  EXPECT_TRUE(matches(seeded(jacfwd(noisy, {.chunk_size = 1})), expected));
}

}  // namespace
}  // namespace lamina::test
