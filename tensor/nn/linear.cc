#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
  const Call call("linear");
  LAMINA_WIDEN_HALVES(linear, x, weight, bias);
  if (x.dim() == 0 || weight.dim() == 0 || weight.dim() > 2 || x.size(-1) != weight.size(-1)) {
    fail("an input of shape ", x.shape(), " does not fit a weight of shape ", weight.shape(), ", which is [out, in].");
  }
  const int in = x.dim() - 1;
  const int out = x.dim();
  Dims labels = dim_range(0, in);
  if (weight.dim() == 2) labels.push_back(out);
  Tensor y = contract(x, dim_range(0, x.dim()), weight, weight.dim() == 2 ? Dims{out, in} : Dims{in}, labels);
  if (!bias) return y;
  check_broadcasts_to(*bias, "the bias", y.shape());
  return std::move(y) + *bias;
}

}  // namespace lamina
