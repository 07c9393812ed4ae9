#pragma once

#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <initializer_list>

// Norms. Integers give the default dtype. Where a norm is 0, so is its first derivative, and under two or more
// derivative transforms it has none.
namespace lamina::linalg {

/// (Σ |x|^ord)^(1 / ord) over `dims`. An infinite `ord` gives the largest or smallest |x|, and 0 counts the non-zeros.
Tensor vector_norm(const Tensor& x, double ord = 2, const Dims& dims = kAllDims, bool keepdim = false);

/// The order comes before the dims: `vector_norm(x, 2, {1})`.
void vector_norm(const Tensor& x, std::initializer_list<int> dims) = delete;

/// The norms of a matrix that no number names.
using MatrixNormKind = OneOf<kFro, kNuc>;

/// The Frobenius norm, or with `kNuc` the sum of the singular values, of matrices whose rows and columns are `dims`.
Tensor matrix_norm(const Tensor& a, MatrixNormKind ord = kFro, const Dims& dims = {-2, -1}, bool keepdim = false);

/// The largest column sum of |a| for `ord` 1, singular value for 2, and row sum for infinity. Their negatives give the
/// smallest.
Tensor matrix_norm(const Tensor& a, double ord, const Dims& dims = {-2, -1}, bool keepdim = false);

}  // namespace lamina::linalg

namespace lamina::internal {

/// `vector_norm` of a floating tensor, with derivatives of every order 0 at 0.
Tensor norm_flat_at_zero(const Tensor& x, double ord, const Dims& dims);

/// `norm`, with NaN for the derivatives of its zeros: a slope of 0 would make the Hessian of the squared norm 0. The
/// NaN goes to whatever `carrier` depends on.
Tensor with_kinks_at_zero(const Tensor& norm, const Tensor& carrier);

}  // namespace lamina::internal
