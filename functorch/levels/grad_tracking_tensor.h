#pragma once

#include <lamina/autograd/backward_step.h>
#include <lamina/tensor/core/interpreter.h>

#include <string>

namespace lamina::internal {

/// A tensor whose derivative a level follows: by a slot on its tape in reverse mode, or a tangent in forward mode. With
/// neither it is a constant.
class GradTrackingTensor final : public Wrapper {
 public:
  GradTrackingTensor(Interpreter& level, Tensor&& value, Slot slot, Tensor tangent)
      : Wrapper(level, Shape(value.shape()), std::move(value)), slot_(slot), tangent_(std::move(tangent)) {}

  Slot slot() const { return slot_; }
  int derivative_order() const override { return slot_ != kUntracked || tangent_.defined() ? 1 : 0; }
  /// For a caller that is about to give the wrapper up. If nobody else holds it, the tangent's memory stays reusable.
  Tensor take_tangent() { return unique() ? std::move(tangent_) : tangent_; }

  bool is_transparent() const override { return true; }
  std::string describe() const override { return "GradTrackingTensor(level=" + std::to_string(interpreter().level()); }

 private:
  Slot slot_;
  Tensor tangent_;
};

/// Whether `wrapper` is one of reverse or forward mode that is not a constant.
inline bool is_tracked(const Wrapper& wrapper) {
  return wrapper.interpreter().kind() && wrapper.derivative_order() > 0;
}

}  // namespace lamina::internal
