#include <lamina/functorch/level.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/graph/trace.h>
#include <lamina/transforms/solvers/rounding_noise.h>

#include <bit>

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
    return std::same_as<P, Reshape> || std::same_as<P, Permute> || std::same_as<P, Expand> || std::same_as<P, Narrow> ||
           std::same_as<P, Assemble> || std::same_as<P, Gather> || std::same_as<P, Where> || std::same_as<P, Detach>;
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

Tensor rounding_noise(const char* call, VectorFunction f, const Tensor& x, int64_t seed) {
  // A replay keeps to the branches that `f` took, and its inner solvers need not converge on jittered numbers.
  const Trace equation = trace(call, {x}, [&](const Tensors& at) { return Tensors{f(at[0])}; });
  const Tensor& residual = equation.results[0];
  // The more equations there are, the likelier it is that one of them is barely moved.
  const int trials = 4 + static_cast<int>(std::bit_width(static_cast<uint64_t>(x.numel())) / 2);
  Tensor noise = zeros_like(residual);
  for (int trial = 0; trial < trials; ++trial) {
    const Tensor key = fold_key(random_key(seed), trial);
    const Tensor up = replay_jittered(call, equation, key, 1);
    const Tensor down = replay_jittered(call, equation, key, -1);
    // Noise moves the residual both ways. At a jump, one side stays where it was.
    const Tensor moved = minimum(abs(up - residual), abs(down - residual));
    const Tensor crosses_zero = logical_and(sign(up) * sign(down) <= 0, isfinite(moved));
    noise = maximum(noise, where(crosses_zero, moved, 0));
  }
  return noise;
}

Tensor is_root_up_to_rounding(const char* call, VectorFunction f, const Tensor& x, int64_t seed) {
  const Tensor size = abs(f(x));
  const auto within_noise = [&] { return all(size <= rounding_noise(call, f, x, seed)); };
  return test_where(any(ne(size, 0)), within_noise, /*otherwise=*/true);
}

Tensor test_where(const Tensor& needed, absl::FunctionRef<Tensor()> test, bool otherwise) {
  return cond(needed, test, [&] { return full({}, otherwise, kBool); });
}

}  // namespace lamina::internal
