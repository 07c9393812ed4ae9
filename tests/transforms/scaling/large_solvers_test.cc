#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

Tensor second_difference(const Tensor& u) { return -diff(pad(u, {1, 1}), 2); }

/// The middle of a root, by a strength and a drift that makes the Jacobian unsymmetric.
auto middle_of(int64_t size, double drift, const SolverOptions& options) {
  return [=](const Tensor& strength) {
    const auto residual = [&](const Tensor& u) {
      return second_difference(u) + drift * diff(pad(u, {1, 0})) + strength * sinh(u) - linspace(0, 1, size, kFloat64);
    };
    return newton(residual, zeros({size}, kFloat64), options)[size / 2];
  };
}

/// A fixed number of Jacobi's sweeps.
Tensor relax(const LinearSystem& system, const Tensor& b) {
  Tensor u = b / 4;
  for (int sweep = 0; sweep < 30; ++sweep) u += (b - system.times(u)) / 4;
  return u;
}

TEST(LargeSolvers, EveryMethodGivesTheSameRootAndDerivatives) {
  const LinearFunction scaling = [](const LinearSystem& system, const Tensor& b) { return b / (2 + cosh(system.x)); };
  const std::vector<LinearOptions> choices = {{.method = LinearMethod::kSparse},
                                              {.method = LinearMethod::kGmres},
                                              {.preconditioner = scaling},
                                              {.solve = relax},
                                              {.method = LinearMethod::kConjugateGradients, .preconditioner = scaling}};
  const Tensor strengths = tensor({0.7, 1.3});
  const auto all_orders = [](const auto& f) {
    return vmap([=](const Tensor& s) { return stack({f(s), grad(f)(s), jacfwd(grad(f))(s)}); });
  };
  for (const LinearOptions& linear : choices) {
    const double drift = linear.method == LinearMethod::kConjugateGradients ? 0 : 0.5;
    const Tensor expected = all_orders(middle_of(40, drift, {}))(strengths);
    const auto f = middle_of(40, drift, {.linear = linear});
    EXPECT_TRUE(near(values_of(all_orders(f)(strengths)), values_of(expected), 1e-8));
    EXPECT_TRUE(near(values_of(internal::jit_with({}, vmap(grad(f)), strengths)(strengths)),
                     values_of(select(expected, 1, 1)), 1e-8));
  }
}

TEST(LargeSolvers, ALongTridiagonalSystemSolvesByDefault) {
  static constexpr int64_t kSize = 99'999;
  const auto middle = [](const Tensor& load) {
    return newton([&](const Tensor& u) { return second_difference(u) - load / 1e10; },
                  zeros({kSize}, kFloat64))[kSize / 2];
  };
  const auto [value, slope] = value_and_grad(middle)(tensor(8.0));
  EXPECT_TRUE(has_digits(value, {1}, 1e-7));
  EXPECT_TRUE(has_digits(slope, {0.125}, 1e-7));
}

TEST(LargeSolvers, AWrongLinearSolverIsAnErrorAndNeverAWrongAnswer) {
  const LinearFunction useless = [](const LinearSystem& /*system*/, const Tensor& b) { return 0 * b; };
  EXPECT_ERROR(middle_of(20, 0, {.linear = {.solve = useless}})(tensor(1.0)),
               "too ill-conditioned for the linear solver");
  EXPECT_ERROR(middle_of(20, 0, {.linear = {.method = LinearMethod::kSparse, .preconditioner = useless}})(tensor(1.0)),
               "no use for a preconditioner");
  const auto rotated = [](const Tensor& x) { return stack({x[1] - 1, -x[0]}); };
  EXPECT_ERROR(newton(rotated, zeros({2}, kFloat64), {.linear = {.method = LinearMethod::kConjugateGradients}}),
               "linear solver");
  EXPECT_ERROR(newton([](const Tensor& x) { return x - roll(x, 1, 0) - 1; }, zeros({600}, kFloat64)), "singular");
}

TEST(Anderson, NeedsFarFewerIterationsForTheSameLimit) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const auto solve = [&](const Tensor& load, int64_t history) {
      const auto step = [&](const Tensor& u) { return u - 0.45 * (second_difference(u) + 0.01 * sin(u) - load); };
      return fixed_point_ex(step, zeros({20}, dtype), {.anderson_history = history});
    };
    const Tensor load = full({}, 0.01, dtype);
    const double tolerance = dtype == kFloat32 ? 1e-4 : 1e-9;
    EXPECT_TRUE(near(values_of(solve(load, 10).x), values_of(solve(load, 0).x), tolerance));
    EXPECT_LT(4 * solve(load, 10).iterations.item<int64_t>(), solve(load, 0).iterations.item<int64_t>());
    const auto slope = [&](int64_t history) {
      return grad([&](const Tensor& at) { return sum(solve(at, history).x); })(load);
    };
    EXPECT_TRUE(near(values_of(slope(10)), values_of(slope(0)), tolerance));
  }
  EXPECT_TRUE(
      holds(fixed_point([](const Tensor& x) { return sin(x) / 2; }, tensor(1.0), {.anderson_history = 3}), {}, {0}));
  EXPECT_ERROR(
      fixed_point([](const Tensor& x) { return x + 1; }, tensor(0.0), {.max_iterations = 100, .anderson_history = 3}),
      "not finished");
  EXPECT_ERROR(fixed_point([](const Tensor& x) { return x + exp(-x); }, tensor(0.0),
                           {.max_iterations = 300, .anderson_history = 3}),
               "fixed_point: ");
}

TEST(Anderson, FindsASlowModeBehindFastOnes) {
  const Tensor rates = tensor({0.1F, 0.5F, 0.9999F});
  const Tensor x = fixed_point([&](const Tensor& y) { return rates * y + (1 - rates); },
                               tensor({100.0F, -30.0F, 1.02F}), {.anderson_history = 5});
  EXPECT_TRUE(near(values_of(x), {1, 1, 1}, 2e-3));  // Rounding times 10,000.
}

TEST(SolverStatuses, DerivativesByAnIterativeMethodLeaveFailuresOut) {
  for (const LinearMethod method : {LinearMethod::kGmres, LinearMethod::kConjugateGradients}) {
    const auto f = [=](const Tensor& a) {
      const auto found =
          newton_ex([&](const Tensor& x) { return x * x - a; }, ones_like(a), {.linear = {.method = method}});
      return where(eq(found.status, SolverStatus::kConverged), found.x, 0);
    };
    const Tensor as = tensor({4.0, -1, 25});
    for (const Tensor& slopes : {vmap(grad(f))(as), vmap(jacfwd(f))(as), grad(vmap(f))(as), compile(vmap(grad(f)))(as)})
      EXPECT_TRUE(near(values_of(slopes), {0.25, 0, 0.1}, 1e-9));
  }
}

TEST(SolverStatuses, AFailureStaysWithItsExample) {
  const auto root = [](const Tensor& a, const Tensor& guess, const Tensor& scale) {
    return newton_ex([&](const Tensor& x) { return x * x - scale * a; }, guess, {.max_iterations = 30});
  };
  const auto roots = vmap(root, {.in_dims = {0, 0, kUnmapped}});
  const Tensor as = tensor({4.0, 1e30, NAN, 1.0, 9.0});
  const Tensor guesses = tensor({1.0, 1e40, 1.0, 0.0, 1.0});
  const auto total = [&](const Tensor& scale) {
    const Solution<Tensor> found = roots(as, guesses, scale);
    return sum(where(eq(found.status, SolverStatus::kConverged), found.x, 0));
  };
  const Solution<Tensor> found = roots(as, guesses, tensor(1.0));
  EXPECT_TRUE(holds(found.status, {5},
                    {0, SolverStatus::kOutOfIterations, SolverStatus::kNotFinite, SolverStatus::kSingular, 0}));
  EXPECT_TRUE(holds(found.x, {5}, {2, NAN, NAN, NAN, 3}));
  EXPECT_TRUE(holds(grad(total)(tensor(1.0)), {}, {2.5}));
  EXPECT_TRUE(holds(jit(grad(total), tensor(1.0))(tensor(1.0)), {}, {2.5}));
}

}  // namespace
}  // namespace lamina::test
