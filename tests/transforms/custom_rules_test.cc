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

}  // namespace
}  // namespace lamina::test
