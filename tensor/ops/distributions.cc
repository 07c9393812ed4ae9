// Each sample is a quantile at a uniform number, in float64. Without rejection, no example waits for another.

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/distributions.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/special.h>

namespace lamina {

using namespace internal;

namespace {

Tensor open_uniform(const Tensor& key, const Shape& shape) { return maximum(rand(key, shape, kFloat64), 0x1p-54); }

/// Beyond a large shape this is Cornish and Fisher's expansion, which is exact to rounding there and far quicker.
Tensor gamma_sample(const Tensor& shape, const Tensor& u) {
  const Tensor is_large = shape > 1e5;
  const Tensor z = normal_quantile(u);
  const Tensor zz = square(z);
  const Tensor root = sqrt(shape);
  const Tensor tail =
      (z * (zz - 7) / 36 - ((3 * zz + 7) * zz - 16 - z * ((9 * zz + 256) * zz - 433) / 48 / root) / 810 / root) / root;
  return where(is_large, shape + z * root + (zz - 1) / 3 + tail, gamma_quantile(where(is_large, 1, shape), u));
}

/// Samples of small concentrations underflow, but their logarithms do not.
Tensor log_gamma_sample(const Tensor& key, const Tensor& concentration) {
  const Tensor a = floating(concentration).to(kFloat64);
  check((a > 0) & isfinite(a), "concentrations must be finite and above 0.");
  const Tensor u = open_uniform(key, with_dim(a.shape(), 0, 2));
  return log(gamma_sample(a + 1, select(u, 0, 0))) + log(select(u, 0, 1)) / a;
}

/// `sample` with the value of `inside`. Rounding can take it to an end of its range, where it keeps its derivatives.
Tensor kept_inside(const Tensor& sample, const Tensor& inside) { return detach(inside) + (sample - detach(sample)); }

Tensor above_zero(const Tensor& x, DType dtype) {
  return kept_inside(x, clamp(x, smallest_normal_of(dtype))).to(dtype);
}

}  // namespace

Tensor rand_gamma(const Tensor& concentration) { return rand_gamma(next_key("rand_gamma"), concentration); }
Tensor rand_gamma(const Tensor& key, const Tensor& concentration) {
  const Call call("rand_gamma");
  return above_zero(exp(log_gamma_sample(key, concentration)), floating(concentration.dtype()));
}

Tensor rand_beta(const Tensor& a, const Tensor& b) { return rand_beta(next_key("rand_beta"), a, b); }
Tensor rand_beta(const Tensor& key, const Tensor& a, const Tensor& b) {
  const Call call("rand_beta");
  const DType dtype = floating(result_type(a, b));
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  const Tensor logs = log_gamma_sample(key, stack({expand(a, shape), expand(b, shape)}));
  const Tensor share = sigmoid(select(logs, 0, 0) - select(logs, 0, 1));
  return above_zero(kept_inside(share, clamp(share, {}, 1 - epsilon_of(dtype) / 2)), dtype);
}

Tensor rand_dirichlet(const Tensor& concentration) { return rand_dirichlet(next_key("rand_dirichlet"), concentration); }
Tensor rand_dirichlet(const Tensor& key, const Tensor& concentration) {
  const Call call("rand_dirichlet");
  const Softmax shares{existing_dim(concentration, -1), /*log=*/false};
  return above_zero(apply_primitive(shares, log_gamma_sample(key, concentration)), floating(concentration.dtype()));
}

Tensor rand_truncated_normal(const Tensor& low, const Tensor& high) {
  return rand_truncated_normal(next_key("rand_truncated_normal"), low, high);
}
Tensor rand_truncated_normal(const Tensor& key, const Tensor& low, const Tensor& high) {
  const Call call("rand_truncated_normal");
  const DType dtype = floating(result_type(low, high));
  const Tensor from = low.to(kFloat64);
  const Tensor to = high.to(kFloat64);
  check(from < to, "low must be below high.");
  // Probabilities keep their digits only in the left tail, so an interval on the right is mirrored.
  const Tensor is_mirrored = from + to > 0;
  const Tensor end = clamp(where(is_mirrored, -from, to), -1e150, kEndOfBell);
  const Tensor start = at_least(where(is_mirrored, -to, from), detach(minimum(end, 0)) - kEndOfBell);
  const Tensor drawn = open_uniform(key, end.shape());
  const Tensor u = where(is_mirrored, 1 - drawn, drawn);
  const Tensor log_end = special::log_ndtr(end);
  const Tensor x = quantile_of_log(log_end + log(u + (1 - u) * exp(special::log_ndtr(start) - log_end)));
  // Probabilities cannot tell apart the points of a narrow interval, where the density is a straight line.
  const Tensor is_narrow = (to - from) * (1 + abs(from)) < 1e-5;
  const Tensor left = where(is_narrow, from, 0);
  const Tensor width = where(is_narrow, to, 0) - left;
  const Tensor nearly_uniform = left + width * drawn * (1 - (left + width / 2) * width * (1 - drawn) / 2);
  const Tensor sample = where(is_narrow, nearly_uniform, where(is_mirrored, -x, x));
  return kept_inside(sample, clamp(sample, from, to)).to(dtype);
}

Tensor rand_poisson(const Tensor& rate) { return rand_poisson(next_key("rand_poisson"), rate); }
Tensor rand_poisson(const Tensor& key, const Tensor& rate) {
  const Call call("rand_poisson");
  const DType dtype = floating(rate.dtype());
  const Tensor wide = detach(rate).to(kFloat64);
  check((wide >= 0) & isfinite(wide), "rates must be finite, and not negative.");
  return poisson_quantile(wide, open_uniform(key, rate.shape())).to(dtype);
}

Tensor rand_categorical(const Tensor& logits) { return rand_categorical(next_key("rand_categorical"), logits); }
Tensor rand_categorical(const Tensor& key, const Tensor& logits) {
  const Call call("rand_categorical");
  const int last = existing_dim(logits, -1);
  const Tensor wide = detach(floating(logits)).to(kFloat64);
  const Tensor largest = amax(wide, last, /*keepdim=*/true);
  check(isfinite(largest), "the largest logit must be finite.");
  return argmax(wide - largest - log(-log(open_uniform(key, logits.shape()))), last);
}

}  // namespace lamina
