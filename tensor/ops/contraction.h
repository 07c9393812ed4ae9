#pragma once

#include <lamina/tensor/core/tensor.h>

// Products that sum over shared dims. The operands' dtypes promote.
namespace lamina {

/// The matrix product. A vector counts as a row on the left and a column on the right, and leading dims broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

/// The inner product of two vectors.
Tensor dot(const Tensor& a, const Tensor& b);

/// The matrix of `a[i] * b[j]`.
Tensor outer(const Tensor& a, const Tensor& b);

/// Sums the products over the last `count` dims of `a` and the first of `b`, or over the listed dims, in pairs.
Tensor tensordot(const Tensor& a, const Tensor& b, int count = 2);
Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_dims, const Dims& b_dims);

/// The Kronecker product: a copy of `b` for each element of `a`, scaled by it.
Tensor kron(const Tensor& a, const Tensor& b);

namespace internal {

/// The `Contract` primitive, after promotion.
Tensor contract(const Tensor& a, Dims a_labels, const Tensor& b, Dims b_labels, Dims result_labels);

}  // namespace internal
}  // namespace lamina
