// Inputs on which the textbook formula cancels, overflows or drifts, against closed forms.
#include <cmath>
#include <numbers>

#include "tensor/on_each_machine.h"

namespace lamina::test {
namespace {

using ScalarFunction = std::function<Tensor(const Tensor&)>;

testing::AssertionResult has_slopes(const ScalarFunction& f, const Tensor& x, const Numbers& expected) {
  if (testing::AssertionResult result = has_digits(jacrev(f)(x), expected); !result) return result << " in jacrev";
  if (testing::AssertionResult result = has_digits(jacfwd(f)(x), expected); !result) return result << " in jacfwd";
  return has_digits(compile(jacrev(f))(x), expected) << " under compile";
}

class Accuracy : public OnEachMachine {};

INSTANTIATE_TEST_SUITE_P(, Accuracy, testing::ValuesIn(machines()), testing::PrintToStringParamName());

TEST_P(Accuracy, AConstantRowStandardizesToZero) {
  for (const int64_t size : {3, 17, 768, 5000}) {
    for (const double value : {1000.1, 12345.678, -3.3e7, 1.1e19, 2e38}) {
      EXPECT_TRUE(has_digits(layer_norm(full({size}, value), size), Numbers(size))) << size << " of " << value;
      EXPECT_TRUE(has_digits(group_norm(full({2, 1, size}, value), 1), Numbers(2 * size))) << size << " of " << value;
    }
  }
}

TEST_P(Accuracy, StatisticsIgnoreAnOffset) {
  const double unit = 1 / std::sqrt(1.25 + 1e-5);
  for (const Tensor& x : {1e7 + arange(4), arange(4) - 1.3e7, 9e15 + arange(4, kFloat64)}) {
    EXPECT_TRUE(has_digits(var(x), {5.0 / 3}));
    EXPECT_TRUE(has_digits(stddev(x), {std::sqrt(5.0 / 3)}));
    EXPECT_TRUE(has_slopes([](const Tensor& v) { return var(v); }, x, {-1, -1.0 / 3, 1.0 / 3, 1}));
    EXPECT_TRUE(has_digits(layer_norm(x, 4), {-1.5 * unit, -0.5 * unit, 0.5 * unit, 1.5 * unit}));
  }
}

TEST_P(Accuracy, StatisticsSurviveSquaresThatLeaveTheRange) {
  const Tensor signs = tensor({-1.0F, 1.0F});
  for (const Tensor& x : {signs * 1e25, signs * 1e-25, signs.to(kFloat64) * 1e200, signs.to(kFloat64) * 1e-200}) {
    EXPECT_TRUE(has_digits(layer_norm(x, 2, {}, {}, /*eps=*/0), {-1, 1}));
    EXPECT_TRUE(has_digits(stddev(x), {std::numbers::sqrt2 * x[1].item<double>()}));
  }
  EXPECT_TRUE(has_digits(var(repeat(signs, {500}) * 1e19), {1e38 * 1000 / 999}));
}

TEST_P(Accuracy, SlopesAreRightInTheTails) {
  for (const double x : {-60.0, -17.0, 9.0, 17.0, 40.0}) {
    const Tensor at = full({}, x);
    const double slope = 0.25 / std::pow(std::cosh(x / 2), 2);
    EXPECT_TRUE(has_slopes(sigmoid, at, {slope})) << x;
    EXPECT_TRUE(has_slopes(tanh, at / 2, {4 * slope})) << x;
    EXPECT_TRUE(has_slopes(grad(sigmoid), at, {-slope * std::tanh(x / 2)})) << x;
    EXPECT_TRUE(has_slopes([](const Tensor& v) { return softmax(v, 0)[0]; }, stack({at, 0 * at}), {slope, -slope}))
        << x;
    const double other = 1 / (1 + std::exp(x));
    const auto log_probability = [](const Tensor& v) { return log_softmax(v, 0)[0]; };
    EXPECT_TRUE(has_slopes(log_probability, stack({at, 0 * at}), {other, -other})) << x;
    const auto loss = [](const Tensor& v) { return cross_entropy(v, tensor(0)); };
    EXPECT_TRUE(has_slopes(loss, stack({at, 0 * at}), {-other, other})) << x;
    EXPECT_TRUE(has_digits(loss(stack({at, 0 * at})), {std::log1p(std::exp(-x))})) << x;
  }
}

TEST_P(Accuracy, AHugeFactorMakesUpForATinySlope) {
  const Tensor x = tensor(50.0F);
  EXPECT_TRUE(has_slopes([](const Tensor& v) { return asinh(exp(v)); }, x, {1}));
  EXPECT_TRUE(has_slopes([](const Tensor& v) { return acosh(exp(v)); }, x, {1}));
  EXPECT_TRUE(has_slopes([](const Tensor& v) { return 1e30 * atan(exp(v)); }, x, {1e30 * std::exp(-50)}));
  for (const Tensor& power : {x, -x}) {
    EXPECT_TRUE(has_slopes([](const Tensor& v) { return log(reciprocal(exp(v))); }, power, {-1}));
    EXPECT_TRUE(has_slopes([](const Tensor& v) { return log(3 / exp(v)); }, power, {-1}));
    EXPECT_TRUE(has_slopes([](const Tensor& v) { return log(rsqrt(exp(1.6 * v))); }, power, {-0.8}));
  }
}

TEST_P(Accuracy, SmoothRectifiersBecomeReluFarOut) {
  const std::vector<ScalarFunction> rectifiers = {[](const Tensor& x) { return gelu(x, kTanh); },
                                                  [](const Tensor& x) { return gelu(x); },
                                                  [](const Tensor& x) { return softplus(x); }, silu, mish};
  for (const ScalarFunction& f : rectifiers) {
    for (const float size : {1e3F, 1e13F, 1e20F, 3e38F}) {
      EXPECT_TRUE(has_digits(f(tensor({-size, size})), {0, size})) << size;
      EXPECT_TRUE(has_digits(vmap(grad(f))(tensor({-size, size})), {0, 1})) << size;
      EXPECT_TRUE(has_digits(vmap(grad(grad(f)))(tensor({-size, size})), {0, 0})) << size;
    }
    EXPECT_TRUE(has_digits(f(tensor({-INFINITY, INFINITY})), {0, INFINITY}));
  }
}

TEST_P(Accuracy, TermsOfZeroProbabilityHaveNoSlope) {
  const std::vector<ScalarFunction> totals = {
      [](const Tensor& x) { return logaddexp(logaddexp(x[0], x[1]), x[2]); },
      [](const Tensor& x) { return logaddexp(logsumexp(narrow(x, 0, 0, 2)), x[2]); },
      [](const Tensor& x) { return logsumexp(stack({logaddexp(x[0], x[1]), x[2]})); }};
  const Tensor x = tensor({-INFINITY, -INFINITY, 2.0F});
  for (const ScalarFunction& total : totals) {
    EXPECT_TRUE(has_digits(total(x), {2}));
    EXPECT_TRUE(has_slopes(total, x, {0, 0, 1}));
    EXPECT_TRUE(has_slopes(jacrev(total), x, Numbers(9)));
    EXPECT_TRUE(has_slopes(jacfwd(total), x, Numbers(9)));
  }
}

TEST_P(Accuracy, LogSumExpKeepsSmallTermsAndIgnoresAnOffset) {
  const auto total = [](const Tensor& x) { return logsumexp(x); };
  EXPECT_TRUE(has_digits(total(tensor({0.0F, -30.0F})), {std::exp(-30)}));
  EXPECT_TRUE(has_slopes(total, full({2}, 1e10), {0.5, 0.5}));
  EXPECT_TRUE(has_digits(total(tensor({INFINITY, 0.0F})), {INFINITY}));
  EXPECT_TRUE(std::isnan(total(tensor({INFINITY, NAN})).item<double>()));
}

TEST_P(Accuracy, LongSumsDoNotDrift) {
  constexpr int64_t kCount = 1'000'000;
  const Tensor first = zeros({kCount}, kInt64);
  const Tensor tenths = full({kCount}, 0.1);
  const auto average = [&](const Tensor& table) { return mean(embedding(first, table)); };
  EXPECT_TRUE(has_digits(grad(average)(ones({2, 1})), {1, 0}));
  EXPECT_TRUE(has_digits(grad([&](const Tensor& x) { return mean(x[first]); })(ones({2})), {1, 0}));
  EXPECT_TRUE(has_digits(scatter_add(zeros({1}), 0, first, tenths), {1e5}));
  EXPECT_TRUE(has_digits(index_add(zeros({1}), 0, first, tenths), {1e5}));
  EXPECT_TRUE(has_digits(index_put(zeros({1}), {first}, tenths, /*accumulate=*/true), {1e5}));
  EXPECT_TRUE(has_digits(scatter_reduce(zeros({1}), 0, first, tenths, kMean, /*include_self=*/false), {0.1}));
  EXPECT_TRUE(has_digits(embedding_bag(first, full({1, 2}, 0.1)), {0.1, 0.1}));
  EXPECT_TRUE(has_digits(cumsum(tenths, 0)[-1], {1e5}));
  EXPECT_TRUE(has_digits(avg_pool2d(reshape(tenths, {1, 1000, 1000}), 1000), {0.1}));
  EXPECT_TRUE(has_digits(adaptive_avg_pool1d(reshape(tenths, {1, kCount}), 3), {0.1, 0.1, 0.1}));
}

TEST_P(Accuracy, AScatteredInfinityStaysInItsOwnSum) {
  const Tensor terms = index_put(ones({200}), {0}, INFINITY);
  EXPECT_TRUE(has_digits(index_add(zeros({2}), 0, remainder(arange(200, kInt64), 2), terms), {INFINITY, 100}));
}

TEST_P(Accuracy, NormsSurviveSquaresThatLeaveTheRange) {
  const ScalarFunction norm = [](const Tensor& x) { return linalg::vector_norm(x); };
  EXPECT_TRUE(has_digits(norm(tensor({1e20F, 1, 1})), {1e20}));
  EXPECT_TRUE(has_slopes(norm, tensor({1e20F, 1, 1}), {1, 1e-20, 1e-20}));
  for (const DType dtype : {kFloat32, kFloat64}) {
    const double step = dtype == kFloat32 ? 1 : 8;
    for (const int exponent : {-37, -30, -23, -20, -19, 0, 18, 19, 20, 30, 37}) {
      const double scale = std::pow(10, step * exponent);
      SCOPED_TRACE(scale);
      const Tensor x = (scale * tensor({3.0, 0, -4})).to(dtype);
      EXPECT_TRUE(has_digits(norm(x), {5 * scale}));
      EXPECT_TRUE(has_slopes(norm, x, {0.6, 0, -0.8}));
      EXPECT_TRUE(has_digits(compile(vmap(norm))(expand(x, {300, 3})), Numbers(300, 5 * scale)));
      EXPECT_TRUE(has_digits(linalg::vector_norm(stack({x, ones({3}, dtype)}, 1), 2, 0), {5 * scale, std::sqrt(3)}));
      EXPECT_TRUE(has_digits(linalg::matrix_norm(diag(x)), {5 * scale}));
      EXPECT_TRUE(has_digits(normalize(x, {.dim = 0, .eps = 0}), {0.6, 0, -0.8}));
      EXPECT_TRUE(has_digits(cosine_similarity(x, x, 0, 0), {1}));
      EXPECT_TRUE(has_digits(cdist(x[kNewAxis], zeros({1, 3}, dtype)), {5 * scale}));
    }
  }
}

TEST_P(Accuracy, AHighPowerOfADistanceDoesNotOverflow) {
  const ScalarFunction distance = [](const Tensor& x) { return sum(cdist(x[kNewAxis], zeros({1, 2}), 100)); };
  EXPECT_TRUE(has_digits(distance(tensor({3.0F, 1})), {3}));
  EXPECT_TRUE(holds(grad(distance)(tensor({3.0F, 1})), {2}, {1, 0}));
}

}  // namespace
}  // namespace lamina::test
