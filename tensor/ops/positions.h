#pragma once

#include <lamina/tensor/ops/subscript.h>

namespace lamina::internal {

struct PickedPositions {
  Tensor positions;
  int64_t most_repeats;  ///< How often one of them could occur.
};

/// The row-major positions of the elements that `index` picks from a tensor of `shape`, in the shape of the pick. The
/// work is in proportion to their number, however large `shape` is.
PickedPositions positions_at(const Shape& shape, const Index& index);

}  // namespace lamina::internal
