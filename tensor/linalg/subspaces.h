#pragma once

#include <lamina/tensor/linalg/factorizations.h>

// Functions of a matrix that are smooth even where its singular vectors are not. Each starts from the `constant`
// factors of the matrix, and refines its answer by a step whose value is zero. Every such step makes one more order of
// derivatives right, so it takes as many as there are transforms that follow the matrix.
namespace lamina::internal {

/// Zero, with the derivatives of `x`.
Tensor change_of(const Tensor& x);

/// U Vᵀ.
Tensor orthogonal_factor(const Tensor& a, const linalg::SvdResult& constant);

/// `a` with just the singular values that are `kept`.
Tensor truncated(const Tensor& a, const linalg::SvdResult& constant, const Tensor& kept);

}  // namespace lamina::internal
