#include <lamina/functorch/bodies/derived.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/transforms/solvers/jitter.h>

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
    return kIsOneOf<P, Pairs, Reshape, Permute, Expand, Narrow, Assemble, Gather, Where, Detach, Cond>;
  });
}

/// Moves each result by a few random units in the last place. Two levels with one key and opposite directions move
/// them opposite ways.
class JitterLevel final : public Interpreter {
 public:
  JitterLevel(const char* name, Tensor key, int direction)
      : Interpreter(name, Role::kHidden), key_(std::move(key)), direction_(direction) {}

  Tensor wrap(Tensor x, bool rounded) {
    if (rounded && is_inexact(x.dtype())) x = from_pairs_for(x.dtype(), jitter(pairs_if_complex(x)));
    return TensorAccess::make<JitteredTensor>(*this, std::move(x));
  }

  Tensor unwrap(Tensor x) const { return own_wrapper<JitteredTensor>(x) != nullptr ? Wrapper::peel(std::move(x)) : x; }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    if (const auto* call = primitive.get_if<Jit>()) return to_list(call->body->replay(moved_from(operands)));
    if (const auto* composite = primitive.get_if<Composite>();
        composite != nullptr && composite->function->body != nullptr) {
      return to_list(composite->function->body->replay(moved_from(operands)));
    }
    const Flags moves = flags_of(operands, [&](const Tensor& x) { return own_wrapper<JitteredTensor>(x) != nullptr; });
    for (Tensor& operand : operands) operand = unwrap(std::move(operand));
    const auto* branch = primitive.get_if<Cond>();
    TensorList results = branch != nullptr ? jitter_inside(*branch, moved_from(operands), sublist(moves, 1))
                                           : dispatch(primitive, operands);
    for (Tensor& result : results) result = wrap(std::move(result), !only_moves_elements(primitive));
    return results;
  }

 private:
  TensorList jitter_inside(const Cond& p, Tensors operands, const Flags& moves) {
    const auto jittered = [&](const Program& body) {
      return rearrange(body, concatenated(body.input_types(), {type_of(key_)}), [&](Tensors inputs) {
        const Running<JitterLevel> level(name(), inputs.back(), direction_);
        for (size_t i = 0; i < moves.size(); ++i) {
          if (moves[i]) inputs[i] = level->wrap(inputs[i], /*rounded=*/false);
        }
        Tensors results = body.replay(std::move(inputs));
        for (Tensor& result : results) result = level->unwrap(std::move(result));
        return results;
      });
    };
    operands.push_back(fold_key(key_, draws_++));
    return dispatch(Cond{jittered(*p.on_true), jittered(*p.on_false)}, operands);
  }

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
  return level->unwrap(equation.program->replay(inputs)[0]);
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
