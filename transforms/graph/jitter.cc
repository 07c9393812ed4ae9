#include <lamina/functorch/level.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/transforms/graph/jitter.h>

namespace lamina::internal {
namespace {

/// Marks a tensor as computed from the unknown. The rest are the same in every evaluation, so they add no noise.
class JitteredTensor final : public Wrapper {
 public:
  JitteredTensor(Interpreter& level, Tensor&& value) : Wrapper(level, Shape(value.shape()), std::move(value)) {}
  bool is_transparent() const override { return true; }
};

bool only_moves_elements(Primitive primitive) {
  return primitive.visit([]<class P>(const P& /*p*/) {
    return kIsOneOf<P, Reshape, Permute, Expand, Narrow, Assemble, Gather, Where, Detach>;
  });
}

/// Moves each result by a few random units in the last place. Two levels with one key and opposite directions move
/// them opposite ways.
class JitterLevel final : public Level {
 public:
  JitterLevel(const char* name, Tensor key, int direction)
      : Level(std::nullopt, name, Role::kHidden), key_(std::move(key)), direction_(direction) {}

  Tensor wrap(Tensor x, bool rounded) {
    if (rounded && is_floating_point(x.dtype())) x = jitter(x);
    return TensorAccess::make<JitteredTensor>(*this, std::move(x));
  }

  Tensor unwrap(Tensor x) const { return own_wrapper<JitteredTensor>(x) != nullptr ? Wrapper::peel(std::move(x)) : x; }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    for (Tensor& operand : operands) operand = unwrap(std::move(operand));
    TensorList results = dispatch(primitive, operands);
    for (Tensor& result : results) result = wrap(std::move(result), !only_moves_elements(primitive));
    return results;
  }

 private:
  Tensor jitter(const Tensor& x) {
    constexpr int kUnits = 12;
    const DType dtype = x.dtype();
    const Tensor amount = (2 * rand(fold_key(key_, draws_++), x.shape(), dtype) - 1) * (direction_ * kUnits);
    // Subnormal numbers are evenly spaced, and zeros and infinities are taken as exact.
    const Tensor size = where(logical_and(isfinite(x), ne(x, 0)), abs(x) + smallest_normal_of(dtype), 0);
    return x + amount * epsilon_of(dtype) * size;
  }

  Tensor key_;
  int direction_;
  int64_t draws_ = 0;
};

Tensor replay_jittered(const char* call, const Trace& equation, const Tensor& key, int direction) {
  const Running<JitterLevel> level(call, key, direction);
  Tensors inputs = equation.inputs;
  inputs[0] = level->wrap(inputs[0], /*rounded=*/true);
  return level->unwrap(equation.schedule->replay(inputs)[0]);
}

}  // namespace

Jittered::Jittered(const char* call, const Trace& function, const Tensor& key)
    : unmoved_(function.results[0]),
      up_(replay_jittered(call, function, key, 1)),
      down_(replay_jittered(call, function, key, -1)) {}

Tensor Jittered::noise() const {
  const Tensor moved = minimum(abs(up_ - unmoved_), abs(down_ - unmoved_));
  return where(isfinite(moved), moved, 0);
}

Tensor Jittered::crosses_zero() const { return sign(up_) * sign(down_) <= 0; }

}  // namespace lamina::internal
