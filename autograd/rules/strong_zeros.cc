#include <lamina/autograd/rules/strong_zeros.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina::internal {

Tensor muted(const Tensor& slope, const Tensor& t, const Dims& mixed_dims) {
  if (!zeros_are_strong) return slope;
  return where(logical_or(any(ne(t, 0), mixed_dims, /*keepdim=*/true), isfinite(slope)), slope, 0);
}

Tensor muted_product(absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product, const Tensor& t,
                     const Tensor& x) {
  if (!zeros_are_strong) return product(t, x);
  const Tensor finite = isfinite(x);
  const Tensor true_singularities = product(ne(t, 0).to(t.dtype()), logical_not(finite).to(x.dtype()));
  return where(true_singularities > 0, product(t, x), product(t, where(finite, x, 0)));
}

}  // namespace lamina::internal
