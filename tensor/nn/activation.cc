#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/activation.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/tensor/primitives/elementwise.h>

namespace lamina {

using namespace internal;

Tensor gelu(const Tensor& x, GeluApproximation approximate) {
  const Call call("gelu");
  return approximate == kNone ? gelu(x) : tanh_gelu(x);
}

Tensor mish(const Tensor& x) {
  const Call call("mish");
  LAMINA_WIDEN_HALVES(mish, x);
  return at_least(x, -kEndOfTail) * tanh(log1p_exp(x));
}

Tensor leaky_relu(const Tensor& x) { return leaky_relu(x, 0.01); }

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  const Call call("leaky_relu");
  return where(x > 0, x, x * negative_slope);
}

Tensor elu(const Tensor& x) { return elu(x, 1); }

// The side not taken is kept from overflowing, which would make its zero gradient NaN.
Tensor elu(const Tensor& x, double alpha) {
  const Call call("elu");
  LAMINA_WIDEN_HALVES(elu, x, alpha);
  return where(x > 0, x, alpha * expm1(at_most(x, 0)));
}

Tensor softplus(const Tensor& x) { return softplus(x, 1); }

Tensor softplus(const Tensor& x, double beta, double threshold) {
  const Call call("softplus");
  LAMINA_WIDEN_HALVES(softplus, x, beta, threshold);
  const Tensor scaled = x * beta;
  return where(scaled > threshold, x, log1p_exp(scaled) / beta);
}

Tensor activate(const Tensor& x, Activation activation) {
  const Call call("activate");
  if (activation == kReLU) return relu(x);
  if (activation == kGELU) return gelu(x);
  if (activation == kSiLU) return silu(x);
  if (activation == kMish) return mish(x);
  if (activation == kLeakyReLU) return leaky_relu(x);
  return activation == kTanh ? tanh(x) : sigmoid(x);
}

}  // namespace lamina
