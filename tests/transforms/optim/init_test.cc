#include <cmath>
#include <numbers>

#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(Init, GainsArePyTorchs) {
  for (const Nonlinearity kind : std::initializer_list<Nonlinearity>{
           kLinear, kConv1D, kConv2D, kConv3D, kConvTranspose1D, kConvTranspose2D, kConvTranspose3D, kSigmoid}) {
    EXPECT_EQ(calculate_gain(kind), 1) << to_string(kind);
  }
  EXPECT_DOUBLE_EQ(calculate_gain(Nonlinearity::parse("tanh")), 5.0 / 3);
  EXPECT_DOUBLE_EQ(calculate_gain(kLeakyReLU, 0.5), std::sqrt(1.6));
}

TEST(Init, GainsOfRectifiersRestoreTheSecondMoment) {
  const Tensor z = linspace(-12, 12, 2401, kFloat64);
  const Tensor probability = exp(-z * z / 2) * 0.01 / std::sqrt(2 * std::numbers::pi);
  for (const char* name : {"relu", "leaky_relu", "gelu", "silu", "mish"}) {
    const Tensor y = calculate_gain(Nonlinearity::parse(name)) * activate(z, Activation::parse(name));
    EXPECT_NEAR(sum(probability * y * y).item<double>(), 1, 1e-10) << name;
  }
}

TEST(Init, WeightsHaveTheStatedSpread) {
  const Shape shape = {200, 50, 2, 3};  // The fans are 300 in and 1200 out.
  const auto check = [&](const Tensor& w, double variance, bool uniform) {
    EXPECT_EQ(w.shape(), shape);
    const Tensor z = w.to(kFloat64) / std::sqrt(variance);
    EXPECT_NEAR(mean(z).item<double>(), 0, 0.02);
    EXPECT_NEAR(mean(z * z).item<double>(), 1, 0.03);
    EXPECT_EQ(amax(abs(z)).item<double>() < std::numbers::sqrt3 + 1e-6, uniform);
  };
  const Tensor key = random_key(1);
  check(kaiming_uniform(shape), 2.0 / 300, true);
  check(kaiming_uniform(key, shape, {.negative_slope = std::sqrt(5)}), 1.0 / 900, true);
  check(kaiming_normal(shape, kTanh), 25.0 / 9 / 300, false);
  check(kaiming_normal(key, shape, {.mode = kFanOut, .nonlinearity = kConv2D}), 1.0 / 1200, false);
  check(xavier_uniform(shape), 2.0 / 1500, true);
  check(xavier_uniform(key, shape, {.gain = 2}), 8.0 / 1500, true);
  check(xavier_normal(shape, {.gain = 3}), 18.0 / 1500, false);
  check(xavier_normal(key, shape), 2.0 / 1500, false);
}

TEST(Init, AKeyDecidesTheWeights) {
  const auto draw = [](const Tensor& key) { return kaiming_normal(key, {2, 3}, {.dtype = kFloat64}); };
  const Tensor keys = split_key(random_key(2));
  EXPECT_EQ(draw(keys[0]).dtype(), kFloat64);
  EXPECT_TRUE(matches(vmap(draw)(keys), stack({draw(keys[0]), draw(keys[1])})));
  EXPECT_NE(values_of(draw(keys[0])), values_of(draw(keys[1])));
}

TEST(Init, HasSchemas) {
  const auto names = schema::operations();
  for (const char* name : {"kaiming_uniform", "kaiming_normal", "xavier_uniform", "xavier_normal"}) {
    EXPECT_EQ(std::ranges::count(names, name), 1) << name;
  }
}

TEST(Init, ChecksItsInput) {
  EXPECT_EQ(kaiming_uniform({3, 0}).shape(), (Shape{3, 0}));
  EXPECT_ERROR(kaiming_uniform({3}), "kaiming_uniform: needs a shape [out, in, ...]");
  EXPECT_ERROR(xavier_normal({3, 2}, {.gain = -1}), "xavier_normal: gain must be");
  EXPECT_ERROR(kaiming_normal({3, 2}, {.dtype = kInt64}), "kaiming_normal: the dtype must be");
  EXPECT_ERROR(calculate_gain(kLeakyReLU, NAN), "calculate_gain: negative_slope must be finite");
}

}  // namespace
}  // namespace lamina::test
