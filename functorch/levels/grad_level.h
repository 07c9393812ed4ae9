#pragma once

#include <lamina/autograd/tape.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

/// The level of `grad` and `vjp`. It records on a tape that its caller owns.
class GradLevel final : public Interpreter {
 public:
  struct Unwrapped {
    Tensor value;
    Slot slot;
  };

  GradLevel(const char* name, Tape& tape) : Interpreter(name, Role::kVisible, TransformKind::kGrad), tape_(tape) {}

  Tape& tape() const { return tape_; }

  Tensor wrap(Tensor value, Slot slot);
  Unwrapped unwrap(Tensor x) const;

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;

 private:
  Tape& tape_;
};

}  // namespace lamina::internal
