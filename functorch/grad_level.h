#pragma once

#include <lamina/autograd/tape.h>
#include <lamina/functorch/level.h>

namespace lamina::internal {

/// The level of `grad` and `vjp`. It records on a tape that its caller owns.
class GradLevel final : public Level {
 public:
  struct Unwrapped {
    Tensor value;
    Slot slot;
  };

  GradLevel(const char* name, Tape& tape) : Level(TransformKind::kGrad, name), tape_(tape) {}

  Tensor wrap(Tensor value, Slot slot);
  Unwrapped unwrap(Tensor x) const;

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;

 private:
  Tape& tape_;
};

}  // namespace lamina::internal
