#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

// Factorisations of matrices without symmetry.

namespace lamina::linalg {

struct LuResult {
  Tensor p;  ///< A permutation matrix.
  Tensor l;  ///< Lower triangular, with ones on its diagonal.
  Tensor u;  ///< Upper triangular.
  LAMINA_FIELDS(p, l, u);
};

/// a = p l u, by partial pivoting, for a matrix of any shape and rank.
LuResult lu(const Tensor& a);

struct EigResult {
  Tensor eigenvalues;   ///< In no particular order.
  Tensor eigenvectors;  ///< As columns of length 1.
  LAMINA_FIELDS(eigenvalues, eigenvectors);
};

/// The eigendecomposition of any square matrix. The results are complex.
EigResult eig(const Tensor& a);
Tensor eigvals(const Tensor& a);

}  // namespace lamina::linalg
