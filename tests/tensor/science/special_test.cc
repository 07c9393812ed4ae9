#include <complex>
#include <numbers>

#include "support/checks.h"

namespace lamina::test {
namespace {

using std::numbers::pi;
using ScalarFunction = std::function<Tensor(const Tensor&)>;

Tensor derivative(int order, const ScalarFunction& f, const Tensor& x) {
  if (order == 0) return f(x);
  return jvp([&](const Tensor& at) { return derivative(order - 1, f, at); }, std::make_tuple(x),
             std::make_tuple(ones_like(x)))
      .second;
}

/// The integral over [0, 1] of `f(t, x)`, by Simpson's rule.
Tensor integral(const std::function<Tensor(const Tensor&, const Tensor&)>& f, const Tensor& x) {
  constexpr int64_t kPanels = 20000;
  const Tensor i = unsqueeze(arange(kPanels + 1, kFloat64), 1);
  const Tensor weights = where(eq(remainder(i, kPanels), 0), 1, 2 + 2 * remainder(i, 2));
  return sum(weights * f(i / kPanels, x), 0) / (3 * kPanels);
}

TEST(Special, DerivativesMatchIntegralsNearZeroAndInTheTails) {
  const Tensor x = tensor({1e-9, 1e-3, 0.3, 0.95, 1.9, 2.1, 7.3, 26.2, 41.3});
  for (int order = 0; order <= 6; ++order) {
    SCOPED_TRACE(order);
    const auto expect = [&](const ScalarFunction& f,
                            const std::function<Tensor(const Tensor&, const Tensor&)>& integrand) {
      EXPECT_TRUE(has_digits(derivative(order, f, x), values_of(integral(integrand, x)), 1e-6));
    };
    expect(sinc, [&](const Tensor& t, const Tensor& at) {
      return derivative(order, [&](const Tensor& y) { return cos(pi * t * y); }, at);
    });
    expect(special::i0e, [&](const Tensor& t, const Tensor& at) {
      return pow(cos(pi * t) - 1, order) * exp(at * (cos(pi * t) - 1));
    });
    expect(special::i1e, [&](const Tensor& t, const Tensor& at) {
      return cos(pi * t) * pow(cos(pi * t) - 1, order) * exp(at * (cos(pi * t) - 1));
    });
    expect(special::erfcx, [&](const Tensor& t, const Tensor& at) {
      return 16 / std::sqrt(pi) * pow(-16 * t, order) * exp(-64 * t * t - 16 * t * at);
    });
  }
  EXPECT_TRUE(has_digits(derivative(2, sinc, tensor(0.0)), {-pi * pi / 3}, 1e-15));
  EXPECT_TRUE(has_digits(derivative(1, special::i1e, tensor(0.0)), {0.5}, 1e-15));
}

TEST(Special, TheNormalTailKeepsItsDigits) {
  const Tensor x = tensor({-1e3, -1e8});
  EXPECT_TRUE(
      has_digits(special::log_ndtr(x), values_of(-x * x / 2 - log(-x * std::sqrt(2 * pi)) - 1 / (x * x)), 1e-15));
  EXPECT_TRUE(has_digits(derivative(2, special::log_ndtr, x), values_of(1 / (x * x) - 1), 1e-10));
  EXPECT_TRUE(has_digits(derivative(3, special::log_ndtr, x), values_of(-2 / (x * x * x)), 1e-4));
  EXPECT_TRUE(has_digits(special::log_ndtr(tensor(10.0)), {-7.61985302416053e-24}, 1e-12));
  const Tensor points = tensor({-37.0, -31, -8, -1.2, -0.7, 0.3, 2});
  EXPECT_TRUE(has_digits(special::ndtri(special::ndtr(points)), values_of(points), 1e-13));
  EXPECT_TRUE(near(values_of(special::ndtri(tensor({0.0, 1.0, 1.5, -1.0}))), {-INFINITY, INFINITY, NAN, NAN}, 0));
}

TEST(Special, TheIncompleteGammaMatchesClosedForms) {
  const Tensor x = tensor({1e-8, 0.4, 1.5, 4.0, 50.0, 600.0});
  EXPECT_TRUE(has_digits(special::gammainc(0.5, x), values_of(erf(sqrt(x))), 1e-14));
  EXPECT_TRUE(has_digits(special::gammaincc(3, x), values_of(exp(-x) * (1 + x + x * x / 2)), 1e-13));
  EXPECT_TRUE(has_digits(special::gammaincc(tensor({1e6, 1e12}), tensor({1e6, 1e12})),
                         {0.5 - 1e-3 / (3 * std::sqrt(2 * pi)), 0.5 - 1e-6 / (3 * std::sqrt(2 * pi))}, 1e-9));
  const auto slopes = [](const Tensor& a, const Tensor& at) { return grad<0>(vmap(special::gammainc))(a, at); };
  EXPECT_TRUE(gradgradcheck(slopes, std::make_tuple(tensor({0.3, 2.0, 2.0, 30.0}), tensor({0.5, 2.9, 3.1, 35.0}))));
  EXPECT_TRUE(has_digits(derivative(2, [](const Tensor& at) { return special::gammainc(2, at); }, tensor(0.0)), {1}));
}

TEST(Special, RunningAndOrderStatisticsSurviveInfinities) {
  const Tensor x = tensor({-INFINITY, -1000.0, -1000.0, 1000.0, INFINITY, 0.0});
  EXPECT_TRUE(
      near(values_of(logcumsumexp(x, 0)), {-INFINITY, -1000, -1000 + std::log(2), 1000, INFINITY, INFINITY}, 1e-15));
  EXPECT_TRUE(
      holds(grad([](const Tensor& y) { return logcumsumexp(y, 0)[2]; })(x[Slice(0, 4)]), {4}, {0, 0.5, 0.5, 0}));
  EXPECT_TRUE(near(values_of(quantile(x, tensor({0.0, 0.1, 0.5, 0.8, 1.0}))),
                   {-INFINITY, -INFINITY, -500, 1000, INFINITY}, 1e-15));
  EXPECT_TRUE(holds(median(x), {}, {-1000}));
  EXPECT_TRUE(isnan(median(tensor({1.0, NAN, 2.0}))).item<bool>());
}

TEST(Special, QuantilesAndHighDerivativesHoldAtTheEdges) {
  for (const Interpolation way : std::vector<Interpolation>{kLowerValue, kHigherValue})
    EXPECT_TRUE(holds(quantile(arange(11), tensor({0.7F, 0.3F, 0.1F}), {}, false, way), {3}, {7, 3, 1}));
  EXPECT_TRUE(holds(grad([](const Tensor& q) { return quantile(tensor({1.0, 2, 5}), q); })(tensor(1.0)), {}, {6}));
  EXPECT_TRUE(holds(quantile(tensor({-3e38F, 3e38F}), 0.5), {}, {0}));
  const auto lower = [](const Tensor& x) { return special::gammainc(2, x); };
  for (const double x : {0.0, 1e-30, 1e-8, 0.9, 1.1})
    EXPECT_TRUE(holds(grad(grad(grad(grad(lower))))(tensor(x)), {}, {(3 - x) * std::exp(-x)}));
  // The terms of its series cancel in pairs, up to those of 6.5.
  EXPECT_TRUE(matches(polygamma(20, tensor(-5.5)), polygamma(20, tensor(6.5))));
  EXPECT_TRUE(holds(linalg::inv_ex(tensor({{NAN, 0}, {0, 1}})).info, {}, {1}));
}

TEST(Distributions, ChangeSmoothlyWhereTheirMethodChanges) {
  const auto samples = [](const Tensor& a) { return rand_gamma(random_key(0), expand(a, {200})); };
  EXPECT_LT(amax(abs(samples(tensor(99'999.0 + 1e-9)) - samples(tensor(99'999.0 - 1e-9)))).item<double>(), 1e-7);
  EXPECT_TRUE(near(values_of(jacfwd(samples)(tensor(1e12))), Numbers(200, 1), 1e-5));
  const auto places = [](double width) {
    return values_of((rand_truncated_normal(random_key(0), full({50}, 2, kFloat64), tensor(2 + width)) - 2) / width);
  };
  EXPECT_TRUE(near(places(3.33e-6), places(3.34e-6), 2e-8));
  EXPECT_NEAR(
      var(1e18 * rand_truncated_normal(random_key(0), full({4000}, -1e-18, kFloat64), tensor(1e-18))).item<double>(),
      1.0 / 3, 0.02);
}

TEST(Distributions, HaveTheirDistributionFunctions) {
  manual_seed(0);
  static constexpr int64_t kCount = 4000;
  const auto many = [](double value) { return full({kCount}, value, kFloat64); };
  // Kolmogorov and Smirnov's test, at a level of about 1e-4.
  const auto expect_uniform = [](const Tensor& levels) {
    EXPECT_LT(amax(abs(sort(levels).values - (arange(kCount) + 0.5) / kCount)).item<double>(), 2.2 / std::sqrt(kCount));
  };
  for (const double a : {0.05, 1.0, 7.5, 3000.0}) expect_uniform(special::gammainc(a, rand_gamma(many(a))));
  expect_uniform(pow(rand_beta(many(0.3), many(1)), 0.3));
  expect_uniform(1 - square(1 - select(rand_dirichlet(ones({kCount, 3}, kFloat64)), 1, 0)));
  expect_uniform(special::ndtr(rand_truncated_normal(many(-INFINITY), many(INFINITY))));
  expect_uniform(
      exp(special::log_ndtr(-rand_truncated_normal(many(100), many(INFINITY))) - special::log_ndtr(tensor(-100.0))));
  const Tensor ends = special::ndtr(tensor({-0.5, 2.0}));
  expect_uniform((special::ndtr(rand_truncated_normal(many(-0.5), many(2))) - ends[0]) / (ends[1] - ends[0]));
  for (const double rate : {0.2, 30.0, 150.0, 1e6}) {
    const Tensor counts = rand_poisson(many(rate));
    expect_uniform(lerp(special::gammaincc(counts, rate), special::gammaincc(counts + 1, rate), rand({kCount})));
  }
  const Tensor picks = rand_categorical(expand(log(tensor({0.2, 0.0, 0.8})), {kCount, 3}));
  EXPECT_TRUE(near(values_of(mean(one_hot(picks, 3).to(kFloat64), 0)), {0.2, 0, 0.8}, 0.02));
  const Tensor slopes = grad([](const Tensor& a) { return sum(rand_gamma(a)); })(many(0.7));
  EXPECT_NEAR(mean(slopes).item<double>(), 1, 0.06);
  EXPECT_ERROR(rand_gamma(zeros({})), "rand_gamma: concentrations must be");
}

TEST(Failures, StayWithTheirExample) {
  const Tensor a = tensor({{{4.0, 0}, {0, 1}}, {{1.0, 1}, {1, 1}}});
  const Tensor b = tensor({1.0, 2.0});
  EXPECT_ERROR(vmap([](const Tensor& x) { return linalg::cholesky(x); })(a), "See linalg::cholesky_ex. (example 1");
  EXPECT_ERROR(vmap(linalg::inv)(a), "(example 1");
  EXPECT_ERROR(vmap([&](const Tensor& i) { return b[i]; })(tensor({0, 1, 2})), "(example 2");
  EXPECT_TRUE(holds(linalg::cholesky_ex(a).info, {2}, {0, 2}));
  EXPECT_TRUE(near(values_of(linalg::solve_ex(a, b).result), {0.25, 2, NAN, NAN}, 0));
  const auto total = [&](const Tensor& scale) {
    const auto [factor, info] = linalg::cholesky_ex(scale * a);
    const auto [x, other] = linalg::solve_ex(scale * a, scale * b);
    return sum(where(eq(info, 0), sum(factor, {1, 2}) + sum(x, 1), 0));
  };
  EXPECT_TRUE(holds(grad(total)(tensor(1.0)), {}, {1.5}));
  EXPECT_TRUE(holds(jit(grad(total), tensor(1.0))(tensor(1.0)), {}, {1.5}));
}

TEST(Failures, IncludeAResultThatOverflows) {
  const Tensor a = tensor({{{1e-40, 0.0}, {0, 1}}, {{1e-25, 1}, {0, 1e-25}}, {{2, 0}, {0, 4}}}, kFloat32);
  EXPECT_TRUE(holds(ne(linalg::inv_ex(a).info, 0), {3}, {1, 1, 0}));
  EXPECT_TRUE(holds(ne(linalg::solve_ex(a, tensor({1, 1}, kFloat32)).info, 0), {3}, {1, 1, 0}));
  EXPECT_TRUE(holds(linalg::solve_ex(a[2], tensor({INFINITY, 1.0F})).info, {}, {0}));
  const auto total = [&](const Tensor& scale) {
    const auto [inverse, info] = linalg::inv_ex(scale * a);
    return sum(where(eq(info, 0), sum(inverse, {1, 2}), 0));
  };
  EXPECT_TRUE(holds(grad(total)(ones({})), {}, {-0.75}));
}

TEST(Failures, AtTheEndOfTheRangeGiveNoWrongNumber) {
  const auto [result, info] = linalg::solve_ex((eye(2) * 1e-3).to(kFloat16), full({2}, 100, kFloat16));
  EXPECT_EQ(result.dtype(), kFloat16);
  EXPECT_TRUE(holds(info, {}, {1}));
  EXPECT_ERROR(linalg::inv(tensor({{1e308, 1e308}, {-1e308, 1e308}})), "linalg::inv: elimination overflows");
  for (const int64_t n : {3, 20}) {
    const Tensor a = eye(n, kFloat64) * std::complex(1e308, 1e308);
    const Tensor b = full({n}, 1e308, kFloat64);
    EXPECT_TRUE(holds(imag(linalg::solve(a, b)), {n}, Numbers(n, -0.5)));
    EXPECT_TRUE(holds(imag(linalg::solve_triangular(a, b, {})), {n}, Numbers(n, -0.5)));
  }
}

TEST(ScalarStyle, NumbersBoolsAndVectorsAreEasy) {
  const Tensor x = tensor(2.0);
  EXPECT_TRUE(matches(stack({x, 0, 0.1}), tensor({2, 0, 0.1})));
  EXPECT_TRUE(matches(stack({ones({2}), 3}, 1), tensor({{1, 3}, {1, 3}}, kFloat32)));
  EXPECT_TRUE((((x > 1) & ~(x > 3)) | (x < 0)).item<bool>());
  EXPECT_ERROR(x & x, "needs bool tensors");
  EXPECT_TRUE(holds(cholesky_solve(tensor({4.0, 9.0}), diag(tensor({2.0, 3.0}))), {2}, {1, 1}));
  EXPECT_TRUE(holds(linalg::solve_triangular(diag(tensor({2.0, 3.0})), tensor({4.0, 9.0}), {}), {2}, {2, 3}));
  set_default_dtype(kFloat64);
  const Tensors made = {where(x > 0, 0.1, 0.2), full({}, 0.1), tensor(1) / 10};
  set_default_dtype(kFloat32);
  for (const Tensor& tenth : made) EXPECT_EQ(tenth.item<double>(), 0.1);
}

}  // namespace
}  // namespace lamina::test
