// Kernels on raw pointers as custom operations, against the same formula in lamina's operations.
#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

Tensor formula(const Tensor& x, const Tensor& w) { return w * x * x; }

Tensor kernel(const Tensor& x, const Tensor& w) {
  const auto xs = contiguous_data<double>(x);
  const auto ws = contiguous_data<double>(w);
  const Buffer out(x.shape(), kFloat64);
  double* ys = out.write_data<double>();
  for (size_t i = 0; i < xs.size(); ++i) ys[i] = ws[i] * xs[i] * xs[i];
  return out.view();
}

std::tuple<Tensor, Tensor> kernel_vjp(const Tensor& g, const Tensor& /*y*/, const Tensor& x, const Tensor& w) {
  return {2 * g * w * x, g * x * x};
}

template <class F>
auto summed(const F& f) {
  return [f](const Tensor& x, const Tensor& w) { return sum(sin(f(x, w))); };
}

class RawKernel : public testing::Test {
 protected:
  static auto with_rules() { return custom_op("kernel", &kernel).with_vjp(&kernel_vjp).with_vmap(&kernel); }

  Sampler sampler_{"raw kernel"};
  Tensor xs_ = sampler_.scatter(sampler_.uniform({4, 3}));
  Tensor w_ = sampler_.uniform({3});
  BufferDebugMode debug_;
};

TEST_F(RawKernel, RunsUnderGradAndVmap) {
  const auto op = with_rules();
  const auto mapped = [](const auto& f) { return vmap(f, {.in_dims = {0, kUnmapped}}); };
  EXPECT_TRUE(matches(op(xs_[0], w_), formula(xs_[0], w_)));
  EXPECT_TRUE(matches(mapped(op)(xs_, w_), formula(xs_, w_)));
  EXPECT_TRUE(matches(grad(summed(op))(xs_[0], w_), grad(summed(formula))(xs_[0], w_)));
  EXPECT_TRUE(matches(mapped(grad<1>(summed(op)))(xs_, w_), mapped(grad<1>(summed(formula)))(xs_, w_)));
  EXPECT_TRUE(matches(grad<1>(summed(mapped(op)))(xs_, w_), grad<1>(summed(formula))(xs_, w_)));
  EXPECT_TRUE(matches(hessian(summed(op))(xs_[0], w_), hessian(summed(formula))(xs_[0], w_)));
}

TEST_F(RawKernel, CanUseTheWritingOperations) {
  const auto body = [](const Tensor& x, const Tensor& w) {
    const Buffer out({3, 2}, kFloat64);
    mul_into(out.select(-1, 0), x, w);
    mul_into(out.select(-1, 1), out.select(-1, 0).view(), x);
    return out.select(-1, 1).view();
  };
  const auto op = custom_op("writes", body).with_vjp(&kernel_vjp);
  EXPECT_TRUE(matches(grad(summed(op))(xs_[0], w_), grad(summed(formula))(xs_[0], w_)));
  EXPECT_ERROR(vmap(op)(xs_, xs_), "with_vmap");
}

TEST_F(RawKernel, NamesTheRuleThatItLacks) {
  const auto op = custom_op("kernel", &kernel);
  EXPECT_ERROR(grad(summed(op))(xs_[0], w_), "with_vjp");
  EXPECT_ERROR(vmap(op)(xs_, xs_), "with_vmap");
}

TEST_F(RawKernel, IsRefusedUnderATransformWithoutCustomOp) {
  EXPECT_ERROR(grad(summed(kernel))(xs_[0], w_), "contiguous_data: got a tensor that grad has wrapped");
}

}  // namespace
}  // namespace lamina::test
