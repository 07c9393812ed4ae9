// The gradients of a weight that is used again and again wait, to be summed in one product.
#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

/// Each step has its own weight. Every seventh takes it from the other side, and every fifth two rows at once.
Tensor unrolled(const std::vector<Tensor>& weights, const Tensor& start) {
  Tensor h = start;
  for (size_t step = 0; step < weights.size(); ++step) {
    if (step % 7 == 6) {
      h = matmul(h, weights[step]);
    } else if (step % 5 == 4) {
      h = mean(linear(stack({h, start}), weights[step]), 0);
    } else {
      h = linear(h, weights[step]);
    }
    h = tanh(h) + start;
  }
  return sum(h * h);
}

TEST(ReusedWeight, GetsTheSumOfTheGradientsOfItsCopies) {
  Sampler sampler("reused");
  for (const int64_t width : {9, 24}) {
    const Tensor weight = sampler.uniform({width, width}, kFloat64) / width;
    const Tensor starts = sampler.uniform({3, width}, kFloat64);
    const auto shared = grad([](const Tensor& w, const Tensor& h) { return unrolled(std::vector(30, w), h); });
    const auto apart = [](const Tensor& w, const Tensor& h) {
      return sum(stack(grad(unrolled)(std::vector(30, w), h)), 0);
    };
    const VmapOptions over_starts{.in_dims = {kUnmapped, 0}};
    EXPECT_TRUE(matches(vmap(shared, over_starts)(weight, starts), vmap(apart, over_starts)(weight, starts)));
    const auto curvature = [&](const auto& f) {
      return grad([&](const Tensor& w) { return sum(sin(f(w, starts[0]))); })(weight);
    };
    EXPECT_TRUE(matches(curvature(shared), curvature(apart)));
  }
}

}  // namespace
}  // namespace lamina::test
