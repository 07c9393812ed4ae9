// The window primitives already have a leading dim of independent images, which the batch joins.
#include <lamina/functorch/batching/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

TensorList join_first_dim(Primitive primitive, Batch& batch) {
  batch.add_batch_dims();
  const Shape sizes = {batch.size, batch.operands[0].size(1)};
  for (Tensor& operand : batch.operands) operand = flatten(operand, 0, 1);
  TensorList results = dispatch(primitive, batch.operands);
  for (Tensor& result : results) result = unflatten(result, 0, sizes);
  return results;
}

}  // namespace

TensorList batch_rule(const MaxPool& p, Batch& batch) { return join_first_dim(p, batch); }
TensorList batch_rule(const SumPool& p, Batch& batch) { return join_first_dim(p, batch); }

TensorList batch_rule(const Convolution& p, Batch& batch) {
  const int weight = p.part_of(0) == Convolution::kWeight ? 0 : 1;
  if (p.result == Convolution::kWeight || batch.batched[weight]) return join_first_dim(p, batch);
  // With a shared weight the examples are just more images, and its gradient is summed inside the kernel.
  Tensor& images = batch.operands[1 - weight];
  const Shape sizes = {batch.size, images.size(2)};
  images = flatten(transpose(images, 0, 1), 1, 2);
  return transpose(unflatten(dispatch(p, batch.operands).front(), 1, sizes), 0, 1);
}

}  // namespace lamina::internal
