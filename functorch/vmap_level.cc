#include <lamina/functorch/batched_tensor.h>
#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/vmap_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

Tensor VmapLevel::wrap(Tensor value, int batch_dim) {
  return TensorAccess::make<BatchedTensor>(*this, std::move(value), batch_dim);
}

VmapLevel::Unwrapped VmapLevel::unwrap(Tensor x) const {
  const auto* wrapper = own_wrapper<BatchedTensor>(x);
  if (wrapper == nullptr) return {std::move(x), std::nullopt};
  const int batch_dim = wrapper->batch_dim();
  return {Wrapper::peel(std::move(x)), batch_dim};
}

TensorList VmapLevel::process(Primitive primitive, std::span<Tensor> operands) {
  Batch batch{.size = size_, .operands = operands, .batched = {}};
  for (Tensor& operand : operands) {
    auto [value, batch_dim] = unwrap(std::move(operand));
    batch.batched.push_back(batch_dim.has_value());
    // This is only a view, and kernels follow strides, so rules need not know any other position.
    operand = batch_dim.value_or(0) == 0 ? std::move(value) : movedim(value, *batch_dim, 0);
  }
  TensorList results = primitive.visit([&](const auto& p) { return batch_rule(p, batch); });
  for (Tensor& result : results) result = wrap(std::move(result), 0);
  return results;
}

Tensor VmapLevel::next_random_key() {
  if (random_.mode == kError) {
    fail(Cause::kFailedPrecondition,
         "random numbers inside vmap need a choice. Set its randomness option to kDifferent or kSame, or pass a key.");
  }
  if (!random_.key.defined()) random_.key = Level::next_random_key();
  Tensor key = fold_key(random_.key, draws_++);
  if (random_.mode == kSame) return key;
  return fold_key(std::move(key), wrap(arange(first_example_, first_example_ + size_, kInt64), 0));
}

}  // namespace lamina::internal
