#include <lamina/functorch/levels/batched_tensor.h>
#include <lamina/functorch/levels/examples.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/factories.h>

namespace lamina::internal {

Tensor Numbering::numbers(int64_t size) const {
  return picked.defined() ? picked : arange(first, first + size, kInt64);
}

Tensor as_captured(const Tensor& x) {
  return Interpreter::capturing() == nullptr ? x : apply_primitive(Reshape{x.shape()}, x);
}

AllExamples all_examples(const Tensor& x) {
  AllExamples all{as_captured(x), {}};
  // For each dim of the value so far, where it belongs. Batch dims count down from -1.
  Dims places = dim_range(0, x.dim());
  while (const Wrapper* wrapper = live_wrapper(all.values)) {
    wrapper->compute();
    if (const BatchedTensor* batched = as_batched(wrapper)) {
      all.levels.insert(all.levels.begin(), &static_cast<VmapLevel&>(batched->interpreter()));
      places.insert(places.begin() + batched->batch_dim(), -static_cast<int>(all.levels.size()));
    }
    all.values = Wrapper::peel(std::move(all.values));
  }
  const DenseTensor& plain = dense(all.values);
  plain.storage().check_unchanged();
  Shape shape = plain.shape();
  Strides strides = plain.strides();
  for (size_t dim = 0; dim < places.size(); ++dim) {
    shape[places[dim] + std::ssize(all.levels)] = plain.shape()[dim];
    strides[places[dim] + std::ssize(all.levels)] = plain.strides()[dim];
  }
  all.values = plain.view(std::move(shape), std::move(strides));
  return all;
}

}  // namespace lamina::internal
