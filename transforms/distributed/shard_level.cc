#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/trace.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/transforms/distributed/shard_level.h>
#include <lamina/transforms/distributed/tracking.h>

namespace lamina::internal {
namespace {

/// Marks a tensor as computed from the arguments.
class ShardTensor final : public Wrapper {
 public:
  ShardTensor(Interpreter& level, Tensor&& value) : Wrapper(level, Shape(value.shape()), std::move(value)) {}

  bool is_transparent() const override { return true; }
};

}  // namespace

ShardLevel::ShardLevel(const char* name, int rank)
    : Interpreter(name, is_differentiating() ? Role::kCapturing : Role::kHidden),
      rank_(rank),
      captures_(is_differentiating()) {}

Tensor ShardLevel::wrap(Tensor value) {
  if (!captures_) return value;
  return TensorAccess::make<ShardTensor>(*this, std::move(value));
}

Tensor ShardLevel::unwrap(Tensor x) const {
  if (own_wrapper<ShardTensor>(x) != nullptr) return Wrapper::peel(std::move(x));
  if (captures_ && may_have_derivative(x)) {
    const auto unnamed = Call::pause();
    const Call call(name());
    fail(Cause::kFailedPrecondition,
         "the function captures a tensor that is being differentiated. Pass it in the first argument.");
  }
  return x;
}

TensorList ShardLevel::process(Primitive primitive, std::span<Tensor> operands) {
  const auto outside = step_outside();
  for (Tensor& operand : operands) operand = unwrap(std::move(operand));
  TensorList results = dispatch(primitive, operands);
  for (Tensor& result : results) result = wrap(std::move(result));
  return results;
}

Tensor ShardLevel::next_random_key() {
  // One key from outside, however many draws a shard makes, keeps the ranks' generators in step.
  if (!has_drawn()) key_ = Interpreter::next_random_key();
  return fold_key(fold_key(key_, rank_), draws_++);
}

}  // namespace lamina::internal
