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

}  // namespace
}  // namespace lamina::test
