#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

// What the operations of linear algebra and their derivative rules share. A matrix is the last two dims of a tensor.
namespace lamina::internal {

void check_square(const Tensor& a);

/// `a` in a floating or complex dtype. It must have at least two dims, or be square.
Tensor as_matrices(const Tensor& a);
Tensor as_square_matrices(const Tensor& a);

/// The dims before the matrix.
Shape batch_shape(const Tensor& a);

/// `x` with leading dims of size 1, so that it has at least `rank`.
Tensor with_rank(const Tensor& x, int rank);

Tensor transposed(const Tensor& a);
Tensor transposed_if(bool condition, const Tensor& a);

/// The conjugate transpose, and the parts of `a` that it keeps and negates.
Tensor adjoint(const Tensor& a);
Tensor adjoint_if(bool condition, const Tensor& a);
Tensor symmetric_part(const Tensor& a);
Tensor skew_part(const Tensor& a);

/// Vectors as matrices of one row or one column, which scale the columns or the rows of another.
Tensor as_row(const Tensor& x);
Tensor as_column(const Tensor& x);

/// The largest |x| along `dims`, which are kept with size 1. It is 0 where there are no elements.
Tensor largest_size(const Tensor& x, const Dims& dims);

/// `Cholesky` and `Eigh` read the lower triangle. If the upper one mirrors it, the caller means a symmetric matrix, and
/// the two share the derivative as in PyTorch. If not, only the triangle that is read can matter.
Tensor is_mirrored(const Tensor& matrices);

/// `a`, with one matrix for each dim along which it is plainly broadcast.
Tensor distinct_matrices(const Tensor& a);

/// The results of a primitive that takes one operand.
TensorList factorize(Primitive primitive, Tensor a);

/// The inverse of square matrices. A singular one gives inf or NaN.
Tensor inverse(const Tensor& a);

/// Marks the element of each complex column that its factorisation has made real.
Tensor phase_pivots(const Tensor& vectors);

/// The position of the first true element along the last dim, counted from 1, or else 0. It is int32.
Tensor first_failure(const Tensor& has_failed);

/// NaN where `mask` holds, and 1 elsewhere. A product with it has NaN for its derivatives there too.
Tensor nan_factor(const Tensor& mask, DType dtype);

/// `x`, with NaN for its derivative where `mask` holds.
Tensor nondifferentiable_where(const Tensor& mask, const Tensor& x);

}  // namespace lamina::internal
