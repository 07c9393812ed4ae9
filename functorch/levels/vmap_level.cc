#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/levels/batched_tensor.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

VmapLevel::VmapLevel(int64_t first_example, int64_t size, RandomSource& random)
    : Interpreter("vmap", Role::kVisible, TransformKind::kVmap),
      examples_{size, Numbering{(innermost() != nullptr ? innermost()->level() : 0) + 1, first_example}},
      random_(&random) {}

Tensor VmapLevel::wrap(Tensor value, int batch_dim) {
  return TensorAccess::make<BatchedTensor>(*this, std::move(value), batch_dim);
}

VmapLevel::Unwrapped VmapLevel::unwrap(Tensor x) const {
  const auto* wrapper = own_wrapper<BatchedTensor>(x);
  if (wrapper == nullptr) return {std::move(x), std::nullopt};
  const int batch_dim = wrapper->batch_dim();
  return {Wrapper::peel(std::move(x)), batch_dim};
}

Tensor VmapLevel::stacked(Tensor x) const {
  const auto [value, batch_dim] = unwrap(std::move(x));
  return batch_dim ? movedim(value, *batch_dim, 0) : expand(value, with_dim(value.shape(), 0, examples_.size));
}

Tensor VmapLevel::token() {
  Tensor nothing = dense(backend::filled({}, false, kBool)).view({examples_.size}, {0});
  return TensorAccess::make<BatchedTensor>(*this, std::move(nothing), 0, /*is_token=*/true);
}

TensorList VmapLevel::process(Primitive primitive, std::span<Tensor> operands) {
  Batch batch{.size = examples_.size, .examples = examples_, .operands = operands, .batched = {}};
  for (Tensor& operand : operands) {
    auto [value, batch_dim] = unwrap(std::move(operand));
    batch.batched.push_back(batch_dim.has_value());
    // This is only a view, and kernels follow strides, so rules need not know any other position.
    operand = batch_dim.value_or(0) == 0 ? std::move(value) : movedim(value, *batch_dim, 0);
  }
  TensorList results = primitive.visit([&](const auto& p) { return batch_rule(p, batch); });
  for (size_t i = 0; i < results.size(); ++i) {
    if (batch.batched_results.empty() || batch.batched_results[i]) results[i] = wrap(std::move(results[i]), 0);
  }
  return results;
}

Tensor VmapLevel::next_random_key() {
  if (random_ == nullptr) return Interpreter::next_random_key();
  if (!random_->mode) {
    if (keys_used_ == random_->keys.size()) random_->keys.push_back(Interpreter::next_random_key());
    return random_->keys[keys_used_++];
  }
  if (*random_->mode == kError) {
    fail(Cause::kFailedPrecondition,
         "random numbers inside vmap need a choice. Set its randomness option to kDifferent or kSame, or pass a key.");
  }
  if (random_->keys.empty()) random_->keys.push_back(Interpreter::next_random_key());
  Tensor key = fold_key(random_->keys[0], static_cast<int64_t>(draws_++));
  if (*random_->mode == kSame) return key;
  return fold_key(std::move(key), wrap(examples_.numberings[0].numbers(examples_.size), 0));
}

RandomBranch::RandomBranch() {
  for (Interpreter* level = Interpreter::innermost(); level != nullptr && level_ == nullptr; level = level->parent()) {
    if (!level->is_visible() || level->kind() != TransformKind::kVmap) continue;
    if (auto* mapping = static_cast<VmapLevel*>(level); !mapping->draws_outside()) {
      level_ = mapping;
      draw_ = level_->draws_;
    }
  }
  take(0);
}

RandomBranch::~RandomBranch() {
  if (level_ != nullptr) level_->draws_ = draw_ + 1;
}

void RandomBranch::take(uint64_t alternative) const {
  // Streams start at scattered points of the counter's range, so that they do not run into each other.
  const auto scatter = [](uint64_t x) { return (x ^ (x >> 31)) * 0x9E3779B97F4A7C15; };
  if (level_ != nullptr) level_->draws_ = scatter(scatter(2 * draw_ + alternative + 1));
}

}  // namespace lamina::internal
