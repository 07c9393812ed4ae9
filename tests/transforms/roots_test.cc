#include <cmath>
#include <numbers>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

TEST(Roots, ASolverThatReadsValuesGetsDerivativesOfAnyOrder) {
  const auto root = [](const Tensor& a) {
    return custom_root([&](const Tensor& x) { return x * x - a; },
                       [&](const Tensor& /*guess*/) { return tensor(std::sqrt(a.item<double>())); }, tensor(1.0));
  };
  EXPECT_TRUE(holds(grad(root)(tensor(4.0)), {}, {0.25}));
  for (const Tensor& curvature : {jacrev(jacrev(root))(tensor(4.0)), jacrev(jacfwd(root))(tensor(4.0)),
                                  jacfwd(jacrev(root))(tensor(4.0)), jacfwd(jacfwd(root))(tensor(4.0))}) {
    EXPECT_TRUE(holds(curvature, {}, {-1.0 / 32}));
  }
  EXPECT_TRUE(holds(grad(grad(grad(root)))(tensor(4.0)), {}, {3.0 / 256}));
}

TEST(Roots, NewtonConvergesExampleByExampleOnTrees) {
  using Pair = std::pair<Tensor, Tensor>;
  // Without its line search, Newton's method runs away from the root of atan.
  const auto solve = [](const Tensor& a, const SolverOptions& options) {
    return newton([&](const Pair& x) { return Pair(atan(x.first - a), x.second - 2 * x.first); },
                  Pair(tensor(0.0), tensor(0.0)), options)
        .second;
  };
  const Tensor a = tensor({0.0, 0.1, 30.0});
  EXPECT_TRUE(matches(vmap(solve)(a, SolverOptions{}), 2 * a));
  EXPECT_TRUE(holds(vmap(grad(solve))(a, SolverOptions{}), {3}, {2, 2, 2}));
  EXPECT_ERROR(vmap(solve)(a, SolverOptions{.max_iterations = 4}),
               "newton: not finished after the limit of 4 iterations. Start nearer, or raise max_iterations or the "
               "tolerances. (example 2");
}

TEST(Roots, FailuresAreErrors) {
  EXPECT_ERROR(newton([](const Tensor& x) { return x * x + 1; }, tensor(0.0)), "newton: the matrix is singular");
  EXPECT_ERROR(newton([](const Tensor& x) { return exp(x) + 1 - x; }, tensor(1.0)), "newton: ");
  EXPECT_ERROR(newton(log, tensor(-1.0)), "NaN");
  EXPECT_ERROR(fixed_point([](const Tensor& x) { return x * x; }, tensor(2.0)),
               "fixed_point: the iteration reached NaN or infinity");
  EXPECT_ERROR(fixed_point(neg, tensor(2.0), {.max_iterations = 10}), "not finished");
  EXPECT_ERROR(newton(sum, ones({2})), "gave 1 elements, but the unknown has 2");
  EXPECT_ERROR(newton(sin, tensor(1)), "must be floating");
}

TEST(Roots, StopAtTheFirstResidualThatIsNotFinite) {
  for (const double bad : {NAN, INFINITY}) {
    int calls = 0;
    const auto f = [&](const Tensor& x) { return ++calls, x + bad; };
    EXPECT_ERROR(newton(f, ones({600})), "newton: the iteration reached NaN or infinity");
    EXPECT_ERROR(fixed_point(f, ones({600})), "fixed_point: the iteration reached NaN or infinity");
    EXPECT_EQ(calls, 2);
  }
  EXPECT_ERROR(newton(exp, tensor(-INFINITY)), "NaN or infinity");
}

TEST(Roots, MemoryDoesNotGrowWithTheIterations) {
  const auto peak_bytes = [](double rate) {
    const auto f = [&](const Tensor& b) {
      return sum(fixed_point([&](const Tensor& x) { return rate * x + sin(b); }, zeros_like(b)));
    };
    const Tensor b = zeros({50}, kFloat64) + 1;
    Tensor gradient;
    const size_t peak = peak_bytes_of([&] { gradient = grad(f)(b); });
    EXPECT_TRUE(matches(gradient, cos(b) / (1 - rate)));
    return peak;
  };
  EXPECT_EQ(peak_bytes(0.99), peak_bytes(0.1));
}

TEST(Roots, ALargeSystemNeverStoresItsJacobian) {
  constexpr int64_t kSize = 3000;
  const Tensor b = Sampler("large").uniform({2, kSize});
  const auto step = [](const Tensor& x, const Tensor& input, const Tensor& gain) {
    return gain * tanh(roll(x, 1)) + input;
  };
  const auto implicit = [&](const Tensor& gain, const Tensor& input) {
    return mean(square(fixed_point([&](const Tensor& x) { return step(x, input, gain); }, input)));
  };
  const auto unrolled = [&](const Tensor& gain, const Tensor& input) {
    Tensor x = input;
    for (int i = 0; i < 50; ++i) x = step(x, input, gain);
    return mean(square(x));
  };
  const VmapOptions over_inputs{.in_dims = {kUnmapped, 0}};
  Tensor slopes;
  const size_t peak = peak_bytes_of([&] { slopes = vmap(grad(implicit), over_inputs)(tensor(0.5), b); });
  EXPECT_LT(peak, kSize * kSize * sizeof(double) / 4);
  EXPECT_TRUE(near(values_of(slopes), values_of(vmap(grad(unrolled), over_inputs)(tensor(0.5), b)), 1e-9));
  EXPECT_TRUE(
      near(values_of(hessian(implicit)(tensor(0.5), b[0])), values_of(hessian(unrolled)(tensor(0.5), b[0])), 1e-9));
}

TEST(Roots, ASteepSlopeIsNotTakenForARoot) {
  EXPECT_ERROR(newton([](const Tensor& x) { return sqrt(x) - 2; }, tensor(0.0)), "in a value or a slope");
  EXPECT_TRUE(holds(newton([](const Tensor& x) { return sqrt(x) - 2; }, tensor(1e-80)), {}, {4}));
  EXPECT_TRUE(holds(newton([](const Tensor& x) { return log(x) + 1; }, tensor(1e-9F)), {}, {1 / std::numbers::e}));
}

TEST(Roots, ASmallUnknownBesideALargeOneIsAccurate) {
  const Tensor expected = tensor({1e6F, 1e-3F});
  const Tensor root = newton([&](const Tensor& x) { return square(x / expected) - 1; }, tensor({1e6F, 1.0F}));
  const Tensor limit = fixed_point([&](const Tensor& x) { return 0.9 * x + 0.1 * expected; }, tensor({1e6F, 1.0F}));
  EXPECT_TRUE(near(values_of(root / expected), {1, 1}, 1e-4));
  EXPECT_TRUE(near(values_of(limit / expected), {1, 1}, 1e-4));
}

TEST(Roots, RoundingAroundAZeroElementEndsTheIteration) {
  Sampler sampler("zeros");
  const Tensor mixing = 0.1 * sampler.uniform({4, 4});
  const Tensor answers = 1000 * sampler.uniform({500, 4}) * tensor({1.0, 0.0, 1.0, 0.0});
  for (const DType dtype : {kFloat32, kFloat64}) {
    const auto errors = [&](const Tensor& answer) {
      const Tensor offset = (answer - matmul(mixing, answer)).to(dtype);
      const auto step = [&](const Tensor& x) { return matmul(mixing.to(dtype), x) + offset; };
      const Tensor root = newton([&](const Tensor& x) { return step(x) - x; }, ones_like(offset));
      return stack({root - answer, fixed_point(step, ones_like(offset)) - answer});
    };
    EXPECT_LT(amax(abs(vmap(errors)(answers))).item<double>(), dtype == kFloat32 ? 0.05 : 1e-7);
  }
}

TEST(Roots, SmallStepsAreNotTakenForAFixedPoint) {
  const auto slow = [](const Tensor& x) { return 0.999 * x + 0.001; };
  for (const float guess : {0.0F, 0.99F}) EXPECT_NEAR(fixed_point(slow, tensor(guess)).item<double>(), 1, 1e-3);
  EXPECT_NEAR(fixed_point(slow, tensor(0.0), {.max_iterations = 50'000}).item<double>(), 1, 1e-10);
  EXPECT_ERROR(fixed_point([](const Tensor& x) { return x + 1; }, tensor(1e5F), {.max_iterations = 100}),
               "not finished");
}

TEST(Roots, ALargeSystemHasDerivativesAtAnyScale) {
  const auto root = [](const Tensor& b) {
    return custom_root([&](const Tensor& x) { return 2 * x - b; }, [&](const Tensor& /*guess*/) { return b / 2; }, b);
  };
  for (const double scale : {1e-30, 1e30}) {
    const Tensor gradient = grad([&](const Tensor& b) { return scale * sum(root(b)); })(ones({600}));
    EXPECT_TRUE(matches(gradient / scale, full({600}, 0.5)));
  }
}

TEST(Roots, AnIllConditionedSystemIsFactored) {
  constexpr int64_t kSize = 600;
  const auto poisson = [](const Tensor& u) { return diff(pad(u, {1, 1}), 2) + 2; };
  const Tensor i = arange(kSize, kFloat64) + 1;
  EXPECT_TRUE(near(values_of(newton(poisson, zeros_like(i))), values_of(i * (kSize + 1 - i)), 1e-9));
}

TEST(Roots, EachUnknownIsJudgedOnItsOwnScale) {
  for (const auto& [dtype, large] : {std::pair(kFloat32, 1e5), {kFloat32, 1e30}, {kFloat64, 2e11}, {kFloat64, 1e200}}) {
    const auto f = [large = large](const Tensor& x) { return stack({x[0] - large, exp(x[1]) - 1}); };
    EXPECT_NEAR(newton(f, tensor({large, 5.0}).to(dtype))[1].item<double>(), 0, 1e-6);
  }
  for (const double scale : {1e-30, 1e-20, 1e-10, 1.0, 1e15}) {
    const auto step = [&](const Tensor& e) { return 0.9 * e + 1.6 * scale; };
    EXPECT_NEAR(fixed_point(step, tensor(0.0F)).item<double>() / scale, 16, 1e-3);
    EXPECT_NEAR(fixed_point(step, tensor(1.0)).item<double>() / scale, 16, 1e-8);
    const auto f = [&](const Tensor& x) { return square(x / scale) - 2; };
    EXPECT_NEAR(newton(f, tensor(3 * scale).to(kFloat32)).item<double>() / scale, std::numbers::sqrt2, 1e-6);
    EXPECT_NEAR(newton(f, tensor(1.0)).item<double>() / scale, std::numbers::sqrt2, 1e-12);
  }
}

TEST(Roots, EachEquationIsJudgedOnItsOwnScale) {
  for (const double scale : {1e-25, 1e-8, 1e8, 1e25}) {
    const auto f = [&](const Tensor& x) { return stack({scale * (square(x[0]) - 2), atan(x[1] - x[0])}); };
    EXPECT_TRUE(holds(newton(f, tensor({1.0F, 3.0F})), {2}, {std::numbers::sqrt2, std::numbers::sqrt2}));
  }
}

TEST(Roots, WhatHasNoRootIsAnError) {
  using Function = std::function<Tensor(const Tensor&)>;
  const std::vector<std::pair<Function, Tensor>> rootless = {
      {[](const Tensor& x) { return stack({x[0] - 1e6, square(x[1]) + 1}); }, tensor({0.0, 3.0})},
      {[](const Tensor& x) { return cos(x) + 2; }, tensor(1e-6)},
      {[](const Tensor& x) { return cos(x) + 1.001; }, tensor(1e6)},
      {[](const Tensor& x) { return square(x - 1e6) + 1; }, tensor(1.1e6)},
      {[](const Tensor& x) { return square(x) + 1e-20; }, tensor(0.7)},
      {[](const Tensor& x) { return 1e4 * (x - 1) + where(x > 1, 1e-2, -1e-2).to(x.dtype()) * 1e4; }, tensor(3.0)},
      {[](const Tensor& x) { return 1 / x; }, tensor(1.0)},
      {[](const Tensor& x) { return exp(x); }, tensor(0.5)},
      {[](const Tensor& x) { return stack({x[0] - 1e6, exp(x[1])}); }, tensor({0.0, 3.0})}};
  for (const auto& entry : rootless) {
    for (const DType dtype : {kFloat32, kFloat64}) {
      EXPECT_ERROR(newton(entry.first, entry.second.to(dtype)), "newton: ") << entry.second << " as " << dtype;
    }
  }
  EXPECT_ERROR(fixed_point([](const Tensor& x) { return x + 1; }, tensor(1e7F), {.max_iterations = 200}),
               "not finished");
  EXPECT_ERROR(fixed_point([](const Tensor& x) { return x * tensor({0.5F, -1.0F}) + tensor({1e6F, 0.0F}); },
                           tensor({0.0F, 1e-3F}), {.max_iterations = 200}),
               "not finished");
}

TEST(Roots, AResidualAtItsRoundingNoiseIsAccepted) {
  Sampler sampler("noise");
  for (const auto& [dtype, rounding] : {std::pair(kFloat32, 1e-4), {kFloat64, 1e-12}}) {
    const auto shifted = [](const Tensor& x) { return sin(x + 10 * std::numbers::pi); };
    EXPECT_NEAR(newton(shifted, full({}, 0.5, dtype)).item<double>(), 0, rounding);
    for (const int64_t size : {1, 3, 40, 600}) {
      const Tensor a = (4 * eye(size, kFloat64) + sampler.uniform({size, size}) / std::sqrt(size)).to(dtype);
      const Tensor c = sampler.uniform({size});
      const Tensor b = matmul(a.to(kFloat64), c).to(dtype);
      const auto f = [&](const Tensor& x) { return matmul(a, c.to(x.dtype()) + x) - b; };
      const auto step = [&](const Tensor& x) { return x - f(x) / 5; };
      for (const Tensor& guess : {zeros_like(b), ones_like(b)}) {
        EXPECT_LT(amax(abs(newton(f, guess))).item<double>(), rounding);
        EXPECT_LT(amax(abs(fixed_point(step, guess))).item<double>(), rounding);
      }
    }
  }
}

TEST(Roots, ARootAtZeroAndAMultipleRootAreReached) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const double guess : {1.0, -1e-8, 1e5}) {
      const Tensor start = full({}, guess, dtype);
      EXPECT_EQ(fixed_point([](const Tensor& x) { return 0.99 * x; }, start).item<double>(), 0);
      for (const int power : {2, 3, 4}) {
        EXPECT_EQ(newton([&](const Tensor& x) { return pow(x, power); }, start).item<double>(), 0);
      }
    }
    const Tensor start = full({2}, 3, dtype);
    EXPECT_TRUE(holds(newton([](const Tensor& x) { return square(x - 1.1); }, start), {2}, {1.1, 1.1}));
    const Tensor expanded = newton([](const Tensor& x) { return x * x - 2.2 * x + 1.21; }, start);
    EXPECT_TRUE(near(values_of(expanded), {1.1, 1.1}, dtype == kFloat32 ? 2e-3 : 1e-7));
    const auto mixed = [](const Tensor& x) { return stack({square(x[0]) - 2, square(x[1])}); };
    EXPECT_TRUE(holds(newton(mixed, start), {2}, {std::numbers::sqrt2, 0}));
    const Tensor spiral = tensor({{0.6, -0.7}, {0.7, 0.6}}).to(dtype);
    EXPECT_TRUE(holds(fixed_point([&](const Tensor& x) { return matmul(spiral, x); }, start), {2}, {0, 0}));
  }
}

TEST(Roots, DerivativesOfABadlyScaledSystemAreRightInEveryElement) {
  for (const int64_t size : {6, 514}) {
    const Tensor uneven = where(arange(size) < size / 2, 1e6, 1.0);
    const Tensor c = linspace(0.5, 2, size);
    const auto solve = [&](const Tensor& target) {
      return newton([&](const Tensor& x) { return uneven * (x + 0.1 * pow(x, 3) - target); }, target);
    };
    const Numbers slopes = values_of(1 / (1 + 0.3 * square(solve(c))));
    for (const Tensor& direction : {ones_like(c), uneven, 1 / uneven}) {
      EXPECT_TRUE(
          near(values_of(jvp(solve, std::make_tuple(c), std::make_tuple(direction)).second / direction), slopes, 1e-4));
      EXPECT_TRUE(near(values_of(std::get<0>(vjp(solve, c).second(direction)) / direction), slopes, 1e-4));
    }
  }
}

TEST(Roots, TheAnswerOfACustomSolverIsChecked) {
  const auto root = [](const Tensor& a, double error, const RootOptions& options) {
    return custom_root([&](const Tensor& x) { return x * x - a; },
                       [&](const Tensor& /*guess*/) { return sqrt(a) * (1 + error); }, a, options);
  };
  for (const double scale : {1e-20, 1.0, 1e20}) {
    const Tensor a = tensor(4 * scale);
    EXPECT_NEAR(grad(root)(a, 5e-4, RootOptions{}).item<double>() * std::sqrt(scale), 0.25, 2e-4);
    EXPECT_ERROR(grad(root)(a, 2e-3, RootOptions{}), "custom_root: the solver's answer is no root");
    EXPECT_ERROR(root(a, 5e-4, {.rtol = 1e-4}), "no root");
    EXPECT_ERROR(root(a, NAN, {}), "no root");
    EXPECT_TRUE(matches(root(a, 1, {.rtol = INFINITY}), 2 * sqrt(a)));
  }
  const auto answered = [](const Tensor& answer) {
    const auto f = [](const Tensor& x) { return stack({x[0] - 1e5, expm1(x[1])}); };
    return custom_root(f, [&](const Tensor& /*guess*/) { return answer; }, zeros_like(answer));
  };
  EXPECT_TRUE(holds(answered(tensor({1e5 + 1, 1e-9})), {2}, {1e5 + 1, 1e-9}));
  EXPECT_ERROR(vmap(answered)(tensor({{1e5, 0.0}, {1e5, 3.0}})), "(example 1");
}

TEST(Roots, AnEquationDrawsRandomNumbersOnlyWithAKey) {
  const auto keyless = [](const Tensor& x) { return 0.5 * dropout(x, 0.5) - 1; };
  EXPECT_ERROR(newton(keyless, ones({4})), "the equation of newton runs many times");
  EXPECT_ERROR(fixed_point(keyless, ones({4})), "the equation of fixed_point runs many times");
  EXPECT_ERROR(custom_root(keyless, neg, ones({4})), "the equation of custom_root runs many times");
  const Tensor key = random_key(1);
  EXPECT_TRUE(matches(newton([&](const Tensor& x) { return x - rand(key, {4}); }, ones({4})), rand(key, {4})));
}

TEST(Roots, AStepThatIsShortOnlyBesideALargeUnknownDoesNotEndTheSearch) {
  for (const Tensor& root : {tensor(1e6F), tensor(1e13)}) {
    for (const double distance : {1.0, 3.0, 20.0, 50.0}) {
      const Tensor found = newton([&](const Tensor& x) { return exp(x - root) - 1; }, root + distance);
      EXPECT_LT(abs(found - root).item<double>(), 0.2) << distance;
    }
  }
}

TEST(Roots, AFastModeDoesNotHideASlowOne) {
  for (const double fast : {0.0, 0.5}) {
    const auto step = [&](const Tensor& x) { return (1 - 1e-12) * mean(x) + fast * (x - mean(x)) + 1e-12; };
    EXPECT_ERROR(fixed_point(step, tensor({3.0, 0}), {.max_iterations = 300}), "not finished");
  }
}

TEST(Roots, OneOfALargeFamilyHasNoDerivative) {
  const auto level = [](const Tensor& a) {
    const auto smooth = [&](const Tensor& p) { return (p + mean(p)) / 2 + (a - 1) * (roll(p, 1) - p) / 8; };
    return fixed_point(smooth, linspace(1, 2, 600, kFloat64))[0];
  };
  EXPECT_ERROR(grad(level)(tensor(1.5)), "singular");
}

TEST(Roots, OneOfAFamilyHasNoDerivative) {
  const auto stationary = [](const Tensor& a) {
    const Tensor chain = softmax(tensor({{1.0, 2, 0.3}, {0.1, 0.5, 0.7}, {0.9, 0.2, 1.1}}).to(a.dtype()) * a, 0);
    return fixed_point([=](const Tensor& p) { return matmul(chain, p); }, tensor({0.5, 0.25, 0.25}).to(a.dtype()))[0];
  };
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const Tensor& a : unbind(linspace(0.1, 2, 20, dtype))) {
      EXPECT_ERROR(grad(stationary)(a), "singular");
      EXPECT_ERROR(jacfwd(stationary)(a), "singular");
    }
  }
}

}  // namespace
}  // namespace lamina::test
