#pragma once

#include <lamina/tensor/core/tensor.h>

#include <optional>

// Reading at positions that a tensor of integers gives. An index out of range is an error.
namespace lamina {

/// `out[i][j] = x[index[i][j]][j]` for `dim` 0, and likewise for others. `index` has the rank of `x`.
Tensor gather(const Tensor& x, Dim dim, const Tensor& index);

/// The slices of `x` along `dim` at a vector of indices.
Tensor index_select(const Tensor& x, Dim dim, const Tensor& index);

/// Like `gather`, but the other dims broadcast, and indices can be negative. Without `dim` both are flattened.
Tensor take_along_dim(const Tensor& x, const Tensor& indices, std::optional<Dim> dim = {});

/// A row of indices for each element that is not 0. The count depends on the values, so this throws inside `vmap`.
Tensor nonzero(const Tensor& x);

namespace internal {

/// The corner of `x` that `index` covers along every dim but `dim`.
Tensor covered_part(Tensor x, int dim, const Tensor& index);

/// `index` as int64. It must hold integers.
Tensor as_indices(const Tensor& index);

/// `x` with `dim` replaced by the dims of `index`. With `negative`, indices can count from the end.
Tensor take(const Tensor& x, int dim, const Tensor& index, bool negative);

}  // namespace internal
}  // namespace lamina
