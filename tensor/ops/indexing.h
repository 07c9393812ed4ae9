#pragma once

#include <lamina/tensor/core/tensor.h>

// Reading and writing at positions that a tensor of integers gives. An index out of range is an error.
namespace lamina {

/// `out[i][j] = x[index[i][j]][j]` for `dim` 0, and likewise for others. `index` has the rank of `x`.
Tensor gather(const Tensor& x, int dim, const Tensor& index);

/// The slices of `x` along `dim` at a vector of indices.
Tensor index_select(const Tensor& x, int dim, const Tensor& index);

namespace internal {

/// `index` as int64. It must hold integers.
Tensor as_indices(const Tensor& index);

/// `x` with `dim` replaced by the dims of `index`. With `negative`, indices can count from the end.
Tensor take(const Tensor& x, int dim, const Tensor& index, bool negative);

}  // namespace internal
}  // namespace lamina
