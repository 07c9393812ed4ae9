#pragma once

#include <lamina/functorch/level.h>

namespace lamina::internal {

/// The level of `jvp`. An undefined tangent is zero.
class JvpLevel final : public Level {
 public:
  struct Unwrapped {
    Tensor value;
    Tensor tangent;
  };

  explicit JvpLevel(const char* name) : Level(TransformKind::kJvp, name) {}

  Tensor wrap(Tensor value, Tensor tangent);
  Unwrapped unwrap(Tensor x) const;

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
};

}  // namespace lamina::internal
