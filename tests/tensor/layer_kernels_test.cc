// The layers' kernels against plain loops and their composite forms, at sizes that fill several vectors and tiles.
#include <cmath>

#include "tensor/on_each_machine.h"

namespace lamina::test {
namespace {

struct ConvCase {
  int64_t batch, groups, ins, outs, height, width, taps, stride, padding, dilation;
};

class LayerKernels : public OnEachMachine {
 protected:
  void expect_the_sums_of_a_loop(const ConvCase& c);
};
INSTANTIATE_TEST_SUITE_P(, LayerKernels, testing::ValuesIn(machines()), testing::PrintToStringParamName());

/// Calls `visit(input, weight, output)` with the row-major positions of each product in a convolution.
template <class Visit>
void for_each_product(const ConvCase& c, const Shape& result, const Visit& visit) {
  int64_t output = 0;
  for (int64_t plane = 0; plane < c.batch * result[1]; ++plane) {
    const int64_t out = plane % result[1];
    const int64_t first_plane = (plane / result[1] * c.groups + out / c.outs) * c.ins;
    for (int64_t pixel = 0; pixel < result[2] * result[3]; ++pixel, ++output) {
      for (int64_t i = 0; i < c.ins * c.taps * c.taps; ++i) {
        const int64_t row = pixel / result[3] * c.stride + i / c.taps % c.taps * c.dilation - c.padding;
        const int64_t column = pixel % result[3] * c.stride + i % c.taps * c.dilation - c.padding;
        if (row < 0 || row >= c.height || column < 0 || column >= c.width) continue;
        visit(((first_plane + i / (c.taps * c.taps)) * c.height + row) * c.width + column,
              out * c.ins * c.taps * c.taps + i, output);
      }
    }
  }
}

void LayerKernels::expect_the_sums_of_a_loop(const ConvCase& c) {
  const DType dtype = sampler_.below(3) == 0 ? kFloat64 : kFloat32;
  const Tensor x = sampler_.scatter(whole_numbers({c.batch, c.groups * c.ins, c.height, c.width}, dtype));
  const Tensor w = whole_numbers({c.groups * c.outs, c.ins, c.taps, c.taps}, dtype);
  const auto convolve = [&](const Tensor& images, const Tensor& weight) {
    return conv2d(images, weight, {},
                  {.stride = c.stride, .padding = c.padding, .dilation = c.dilation, .groups = c.groups});
  };
  const auto [y, pullback] = vjp(convolve, x, w);
  const Tensor t = sampler_.scatter(whole_numbers(y.shape(), dtype));
  const Numbers xs = values_of(x), ws = values_of(w), ts = values_of(t);
  Numbers ys(y.numel()), dxs(x.numel()), each_dw(c.batch * w.numel());
  const int64_t per_image = y.numel() / c.batch;
  const int64_t per_weight = w.numel();
  for_each_product(c, y.shape(), [&](int64_t input, int64_t weight, int64_t output) {
    ys[output] += xs[input] * ws[weight];
    dxs[input] += ts[output] * ws[weight];
    each_dw[output / per_image * per_weight + weight] += ts[output] * xs[input];
  });

  SCOPED_TRACE(to_string(x.shape()) + " by " + to_string(w.shape()));
  const auto [dx, dw] = pullback(t);
  const auto score = [&](const Tensor& image, const Tensor& weight, const Tensor& seed) {
    return sum(convolve(image, weight) * seed);
  };
  const Tensor per_sample = vmap(grad<1>(score), {.in_dims = {0, kUnmapped, 0}})(x, w, t);
  ASSERT_TRUE(holds(y, y.shape(), ys));
  ASSERT_TRUE(holds(dx, x.shape(), dxs));
  ASSERT_TRUE(holds(per_sample, internal::with_dim(w.shape(), 0, c.batch), each_dw));
  ASSERT_TRUE(matches(dw, sum(per_sample, 0)));
}

TEST_P(LayerKernels, ConvolutionAndItsGradientsMatchALoop) {
  const ConvCase cases[] = {
      {3, 1, 1, 16, 12, 11, 4, 2, 3, 1}, {2, 1, 19, 70, 6, 5, 3, 1, 1, 1},
      {1, 1, 2, 3, 23, 22, 2, 1, 0, 1},  {2, 3, 2, 17, 7, 8, 2, 3, 1, 2},
      {5, 4, 1, 1, 6, 6, 3, 1, 1, 1},    {1, 1, 33, 40, 4, 4, 1, 2, 0, 1},
      {2, 70, 1, 1, 5, 6, 3, 1, 1, 1},   {3, 19, 1, 2, 7, 7, 3, 2, 1, 1},
      {2, 5, 3, 4, 6, 5, 2, 1, 2, 2},                                       // Groups as lanes.
      {47, 1, 2, 3, 3, 3, 3, 1, 1, 1},                                      // Many images in a run.
      {1, 1, 3, 5, 41, 39, 3, 1, 1, 2},  {1, 9, 2, 1, 60, 58, 3, 2, 1, 1},  // One image on several threads.
  };
  for (const ConvCase& c : cases) expect_the_sums_of_a_loop(c);
}

// With this many channels, the taps that fall on the padding are left out.
TEST_P(LayerKernels, ConvolutionOfSmallImagesMatchesALoop) {
  expect_the_sums_of_a_loop({2, 1, 128, 131, 2, 2, 3, 1, 1, 1});
  expect_the_sums_of_a_loop({1, 2, 129, 128, 1, 3, 2, 2, 1, 2});
}

/// Expects two functions to agree in value and in both modes' derivatives.
template <class F, class G>
void expect_same_function(const F& fused, const G& composite, const Tensor& x, Sampler& sampler) {
  const Tensor t = sampler.uniform(fused(x).shape(), x.dtype());
  const Tensor dx = sampler.uniform(x.shape(), x.dtype());
  EXPECT_TRUE(matches(fused(x), composite(x)));
  EXPECT_TRUE(matches(std::get<0>(vjp(fused, x).second(t)), std::get<0>(vjp(composite, x).second(t))));
  EXPECT_TRUE(matches(jvp(fused, std::tie(x), std::tie(dx)).second, jvp(composite, std::tie(x), std::tie(dx)).second));
}

TEST_P(LayerKernels, PoolingMatchesReducedWindows) {
  for (const int64_t channels : {1, 16, 37}) {
    const Tensor x = sampler_.scatter(sampler_.uniform({4, channels, 9, 12}, channels == 1 ? kFloat64 : kFloat32));
    const auto windows = [](const Tensor& v, double padding) {
      return flatten(unfold(unfold(pad(v, {1, 1, 1, 1}, {.value = padding}), 2, 3, 2), 3, 2, 1), -2);
    };
    expect_same_function([](const Tensor& v) { return max_pool2d(v, {3, 2}, {.stride = {2, 1}, .padding = 1}); },
                         [&](const Tensor& v) { return max(windows(v, -INFINITY), -1).values; }, x, sampler_);
    expect_same_function([](const Tensor& v) { return avg_pool2d(v, {3, 2}, {.stride = {2, 1}, .padding = 1}); },
                         [&](const Tensor& v) { return mean(windows(v, 0), -1); }, x, sampler_);
  }
}

TEST_P(LayerKernels, RowKernelsMatchTheirFormulas) {
  for (const int64_t size : {5, 64, 1031}) {
    const Tensor x = sampler_.uniform({20, size}, size == 5 ? kFloat64 : kFloat32);
    expect_same_function([&](const Tensor& v) { return layer_norm(v, size); },
                         [](const Tensor& v) {
                           return (v - mean(v, -1, true)) *
                                  rsqrt(var(v, -1, {.correction = 0, .keepdim = true}) + 1e-5);
                         },
                         x, sampler_);
    expect_same_function([](const Tensor& v) { return softmax(v, -1); },
                         [](const Tensor& v) { return exp(v) / sum(exp(v), -1, true); }, x, sampler_);
  }
}

TEST_P(LayerKernels, ActivationsMatchTheirFormulasFarIntoTheTails) {
  const Tensor x = linspace(-15, 15, 1001);
  const auto exact_gelu = [](const Tensor& v) {
    return (v.to(kFloat64) * erfc(v.to(kFloat64) * -M_SQRT1_2) / 2).to(kFloat32);
  };
  expect_same_function([](const Tensor& v) { return gelu(v); }, exact_gelu, x, sampler_);
  expect_same_function([](const Tensor& v) { return silu(v); }, [](const Tensor& v) { return v / (1 + exp(-v)); }, x,
                       sampler_);
  EXPECT_TRUE(allclose(gelu(x), exact_gelu(x), {.rtol = 2e-5, .atol = 1e-30}));
  const Tensor wide = x.to(kFloat64) * 2.4;
  const Tensor cdf = erfc(wide * -M_SQRT1_2) / 2;
  const Tensor slopes = vmap(grad([](const Tensor& v) { return gelu(v); }))(wide);
  // Rounding the argument of erfc costs the reference x² units in the last place.
  EXPECT_TRUE(all(abs(gelu(wide) - wide * cdf) <= 4e-16 * (4 + wide * wide) * abs(wide * cdf)).item<bool>());
  EXPECT_TRUE(allclose(slopes, cdf + wide * exp(wide * wide / -2) / std::sqrt(2 * M_PI), {.rtol = 0, .atol = 1e-15}));
  EXPECT_TRUE(holds(gelu(tensor({NAN, INFINITY, -1e30F, 0.0F})), {4}, {NAN, INFINITY, 0, 0}));
}

}  // namespace
}  // namespace lamina::test
