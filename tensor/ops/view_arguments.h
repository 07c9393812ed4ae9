#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/tensor/primitives/primitive.h>

// Checks and resolves the arguments with which views of tensors and of buffers are taken.
namespace lamina::internal {

/// The elements of a dim of `size` that Python's slice picks.
Range range_of(const Slice& slice, int64_t size);

/// `index`, which can count from the end, as a position along the resolved `dim`.
int64_t existing_index(const Tensor& x, int dim, int64_t index);

/// `dims` resolved. They must list every dim of `x`.
Dims permutation_of(const Tensor& x, const Dims& dims);

/// The permutation of `rank` dims that swaps two.
Dims swapped_dims(int dim0, int dim1, int rank);

}  // namespace lamina::internal
