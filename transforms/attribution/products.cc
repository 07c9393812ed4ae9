#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/attribution/products.h>
#include <lamina/transforms/vmap.h>

namespace lamina::internal {

Tensors gradients_of(const ExampleBatch& batch, const Tensors& params, const Tensors& examples) {
  return vmap([&](const Tensors& example) { return batch.gradient(params, example); })(examples);
}

Tensor inner_products(const Tensors& a, const Tensors& b) {
  Tensor total;
  for (size_t leaf = 0; leaf < a.size(); ++leaf) {
    const Dims summed = dim_range(1, a[leaf].dim());
    const Tensor part = tensordot(a[leaf], b[leaf], summed, summed);
    total = leaf == 0 ? part : total + part;
  }
  return total;
}

}  // namespace lamina::internal
