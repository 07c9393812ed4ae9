#pragma once

#include <lamina/tensor/core/tensor.h>

#include <vector>

// Diagonals and triangles. A positive offset is above the main diagonal.
namespace lamina {

/// The diagonal of the matrices along `dim1` and `dim2`, as a new last dim.
Tensor diagonal(const Tensor& x);
Tensor diagonal(const Tensor& x, int64_t offset, Dim dim1 = 0, Dim dim2 = 1);

/// Matrices along `dim1` and `dim2` of the result, with the last dim of `x` on their diagonal.
Tensor diag_embed(const Tensor& x);
Tensor diag_embed(const Tensor& x, int64_t offset, Dim dim1 = -2, Dim dim2 = -1);

/// `diag_embed` of a vector, or `diagonal` of a matrix.
Tensor diag(const Tensor& x);
Tensor diag(const Tensor& x, int64_t offset);

/// The sum of a matrix's diagonal.
Tensor trace(const Tensor& x);

/// The last two dims with zeros above, or below, a diagonal.
Tensor tril(const Tensor& x);
Tensor tril(const Tensor& x, int64_t offset);
Tensor triu(const Tensor& x);
Tensor triu(const Tensor& x, int64_t offset);

/// One matrix with `blocks` down its diagonal. A vector counts as a row.
Tensor block_diag(const std::vector<Tensor>& blocks);

}  // namespace lamina
