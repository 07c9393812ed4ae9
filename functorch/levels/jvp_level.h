#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

/// The level of `jvp`. An undefined tangent is zero.
class JvpLevel final : public Interpreter {
 public:
  struct Unwrapped {
    Tensor value;
    Tensor tangent;
  };

  explicit JvpLevel(const char* name) : Interpreter(name, Role::kVisible, TransformKind::kJvp) {}

  Tensor wrap(Tensor value, Tensor tangent);
  Unwrapped unwrap(Tensor x) const;

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
};

/// What a function gave, and the tangent of each.
struct Pushed {
  Tensors values;
  Tensors tangents;
};

Pushed push_through(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands, const Tensors& tangents);

}  // namespace lamina::internal
