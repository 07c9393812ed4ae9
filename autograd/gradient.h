#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <vector>

namespace lamina::internal {

/// The running sum of the gradients that reach one tensor.
class Gradient {
 public:
  void add(Tensor term);

  /// Adds `term` to the part that `slice` picks from a dim of `size`. Such terms wait to be assembled together, since
  /// padding each to full size would make the gradients of n slices cost n squared.
  void add_slice(const Narrow& slice, int64_t size, Tensor term);

  /// The sum, or an undefined tensor if nothing was added. This starts again from zero.
  Tensor take();

 private:
  struct Slices {
    Assemble assemble;
    TensorList terms;
    int64_t total_length = 0;
  };

  void flush(Slices& slices);

  Tensor sum_;
  std::vector<Slices> waiting_;  // One for each sliced dim.
};

}  // namespace lamina::internal
