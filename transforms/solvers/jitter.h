#pragma once

#include <lamina/tensor/graph/trace.h>

namespace lamina::internal {

/// The first result of a trace, computed again with its first argument, and all that follows from that, moved by a few
/// random units in the last place: once one way, and once the opposite way. A replay keeps to the branches that the
/// function took, and its inner solvers need not converge on the moved numbers.
class Jittered {
 public:
  Jittered(const char* call, const Trace& function, const Tensor& key);

  /// How far rounding moved each element. Noise moves it both ways, while at a jump one side stays where it was.
  Tensor noise() const;
  /// Whether zero lies between the two.
  Tensor crosses_zero() const;

 private:
  Tensor unmoved_, up_, down_;
};

}  // namespace lamina::internal
