#include <cmath>
#include <functional>
#include <memory>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using ScalarFunction = std::function<Tensor(const Tensor&)>;

Tensor cube(const Tensor& x) { return x * x * x; }
Tensor cube_slope(const Tensor& t, const Tensor& /*y*/, const Tensor& x) { return 3 * x * x * t; }

/// No transform can see inside this.
Tensor raw_cube(const Tensor& x) {
  Numbers values = values_of(x);
  for (double& value : values) value = value * value * value;
  return tensor(values, x.shape());
}

void expect_curvature(const ScalarFunction& f, const Tensor& x, double expected) {
  EXPECT_TRUE(holds(jacrev(jacrev(f))(x), {}, {expected}));
  EXPECT_TRUE(holds(jacrev(jacfwd(f))(x), {}, {expected}));
  EXPECT_TRUE(holds(jacfwd(jacrev(f))(x), {}, {expected}));
  EXPECT_TRUE(holds(jacfwd(jacfwd(f))(x), {}, {expected}));
}

TEST(CustomOp, HasSecondDerivativesInAllFourModes) {
  const auto raw = custom_op("cube", raw_cube);
  expect_curvature(raw.with_vjp(cube_slope).with_jvp(cube_slope), tensor(2.0), 12);
  expect_curvature(raw.with_vjp(cube_slope), tensor(2.0), 12);
  expect_curvature(raw.with_jvp(cube_slope), tensor(2.0), 12);
  expect_curvature(custom_op("cube", cube), tensor(2.0), 12);
}

TEST(CustomOp, KeepsItsRulesInBothOrdersOfGradAndVmap) {
  int batches = 0;
  const auto op = custom_op("cube", raw_cube)
                      .with_vjp([](const Tensor& t, const Tensor& /*y*/, const Tensor& x) { return 100 * x * t; })
                      .with_vmap([&](const Tensor& xs) { return ++batches, raw_cube(xs); });
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
  EXPECT_TRUE(matches(vmap(vmap(grad(op)))(x), 100 * x));
  EXPECT_TRUE(matches(vmap(grad(vmap(op)))(x), 100 * x));
  EXPECT_TRUE(matches(grad(vmap(vmap(op)))(x), 100 * x));
  EXPECT_TRUE(matches(vmap(vmap(jacfwd(op)))(x), 100 * x));
  EXPECT_EQ(batches, 4);
}

TEST(CustomOp, DerivesTheGradientBesideAVmapRule) {
  const auto op = custom_op("cube", cube).with_vmap(raw_cube);
  EXPECT_TRUE(holds(grad(vmap(op))(tensor({1.0, 2.0})), {2}, {3, 12}));
  EXPECT_TRUE(holds(vmap(grad(op))(tensor({1.0, 2.0})), {2}, {3, 12}));
}

TEST(CustomOp, NamesARuleThatCannotBeDerived) {
  const auto raw = custom_op("cube", raw_cube);
  const Tensor x = tensor({1.0, 2.0});
  EXPECT_ERROR(vmap(raw)(x), "custom_op: the body of \"cube\" reads the elements of a tensor, so no vmap rule");
  EXPECT_ERROR(grad(raw)(x[0]), "no vjp rule");
  EXPECT_ERROR(jacfwd(raw)(x), "no jvp rule");
  EXPECT_ERROR(grad(vmap(raw.with_vmap(raw_cube)))(x), "no vjp rule");

  const auto reading = [](const Tensor& t, const Tensor& /*y*/, const Tensor& v) {
    return tensor(3 * std::pow(v.item<double>(), 2) * t.item<double>());
  };
  EXPECT_TRUE(holds(grad(raw.with_vjp(reading))(x[1]), {}, {12}));
  EXPECT_ERROR(grad(grad(raw.with_vjp(reading)))(x[1]), "the vjp rule of \"cube\" reads");
  EXPECT_ERROR(jacfwd(raw.with_vjp(reading))(x[1]), "no jvp rule");
  EXPECT_TRUE(holds(jacfwd(custom_op("cube", cube).with_vjp(reading))(x[1]), {}, {12}));
}

TEST(CustomOp, RefusesToCaptureAWrappedTensor) {
  const auto in_body = [](const Tensor& w) {
    return custom_op("scale", [w](const Tensor& x) { return w * x; })(tensor(2.0));
  };
  const auto in_rule = [](const Tensor& w) {
    return custom_op("cube", cube).with_vjp([w](const Tensor& t, const Tensor& /*y*/, const Tensor& /*x*/) {
      return w * t;
    })(w);
  };
  const auto returned = [](const Tensor& w) { return custom_op("other", [w](const Tensor& /*x*/) { return w; })(w); };
  EXPECT_TRUE(holds(in_body(tensor(3.0)), {}, {6}));
  EXPECT_ERROR(grad(in_body)(tensor(3.0)), "the body of \"scale\" captures");
  EXPECT_ERROR(jacfwd(in_body)(tensor(3.0)), "captures");
  EXPECT_ERROR(vmap(in_body)(tensor({3.0})), "captures");
  EXPECT_ERROR(grad(in_rule)(tensor(3.0)), "the vjp rule of \"cube\" captures");
  EXPECT_ERROR(grad(returned)(tensor(3.0)), "captures");
}

TEST(CustomOp, TakesTreesAndPlainArguments) {
  struct Pick {
    Tensor values, index;
    LAMINA_FIELDS(values, index);
  };
  const auto op = custom_op("pick", [](const Pick& p, double scale) {
                    return std::pair(scale * p.values[p.index], p.index + 1);
                  }).with_vjp([](const auto& t, const auto& /*y*/, const Pick& p, double scale) {
    return Pick{index_put(zeros_like(p.values), {p.index}, scale * t.first), Tensor()};
  });
  const auto f = [&](const Tensor& values, const Tensor& index) { return op(Pick{values, index}, 2.0).first; };
  const VmapOptions over_index{.in_dims = {kUnmapped, 0}};
  EXPECT_TRUE(holds(vmap(grad(f), over_index)(tensor({1.0, 2.0}), tensor({1, 0})), {2, 2}, {0, 2, 2, 0}));
  EXPECT_TRUE(holds(grad(vmap(f, over_index))(tensor({1.0, 2.0}), tensor({1, 1, 0})), {2}, {2, 4}));
  EXPECT_TRUE(holds(jacfwd(f)(tensor({1.0, 2.0}), tensor(1)), {2}, {0, 2}));
}

TEST(CustomOp, ChecksWhatItsRulesGive) {
  const auto op = custom_op("cube", cube);
  const auto wrong_shape = [](const Tensor& t, const Tensor& /*y*/, const Tensor& /*x*/) { return stack({t, t}); };
  const auto too_many = [](const Tensor& t, const Tensor& /*y*/, const Tensor& /*x*/) { return std::pair(t, t); };
  EXPECT_ERROR(grad(op.with_vjp(wrong_shape))(tensor(1.0)), "the vjp rule of \"cube\" gave shape [2]");
  EXPECT_ERROR(jacfwd(op.with_jvp(too_many))(tensor(1.0)), "must give 1 tensors");
  EXPECT_ERROR(vmap(op.with_vmap([](const Tensor& x) { return sum(x); }))(ones({2})), "examples along dim 0");
  EXPECT_ERROR(custom_op("noisy", [](const Tensor& x) { return x + rand({}); })(tensor(1.0)), "needs a key");
  const AnomalyMode mode;
  EXPECT_ERROR(custom_op("bad", [](const Tensor& /*x*/) { return tensor(NAN); })(tensor(1.0)), "bad produced NaN");
}

TEST(CustomOp, TakesABodyThatCanOnlyBeMoved) {
  const auto op = custom_op("cube", [one = std::make_unique<int>(1)](const Tensor& x) { return *one * raw_cube(x); });
  EXPECT_TRUE(holds(grad(op.with_vjp(cube_slope))(tensor(2.0)), {}, {12}));
}

TEST(CustomOp, RefusesAVmapRuleThatGivesAnotherTreeThanTheBody) {
  const auto op = custom_op("copies", [](const Tensor& x) { return Tensors(3, x); }).with_vmap([](const Tensor& x) {
    return Tensors(2, x);
  });
  EXPECT_ERROR(jacrev(vmap(op))(ones({2})), "must have the same structure");
}

TEST(Roots, ASolverThatReadsValuesGetsDerivativesOfAnyOrder) {
  const auto root = [](const Tensor& a) {
    return custom_root([&](const Tensor& x) { return x * x - a; },
                       [&](const Tensor& /*guess*/) { return tensor(std::sqrt(a.item<double>())); }, tensor(1.0));
  };
  EXPECT_TRUE(holds(grad(root)(tensor(4.0)), {}, {0.25}));
  expect_curvature(root, tensor(4.0), -1.0 / 32);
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
  EXPECT_ERROR(
      vmap(solve)(a, SolverOptions{.max_iterations = 4}),
      "newton: not finished after the limit of 4 iterations. Look for NaN, or raise max_iterations. (example 2");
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

}  // namespace
}  // namespace lamina::test
