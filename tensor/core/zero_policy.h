#pragma once

#include <lamina/tensor/core/interpreter.h>

#include <optional>

namespace lamina::internal {

/// While one lives, zeros are strong or not as it says. It puts a level on the stack only if that is a change.
class ZeroPolicy {
 public:
  explicit ZeroPolicy(bool are_strong) {
    if (are_strong != Interpreter::zeros_are_strong()) level_.emplace()->set_zeros_are_strong(are_strong);
  }

 private:
  class Level final : public Interpreter {
   public:
    Level() : Interpreter("strong_zeros", Role::kHidden) {}
    using Interpreter::set_zeros_are_strong;
  };

  std::optional<Running<Level>> level_;
};

}  // namespace lamina::internal
