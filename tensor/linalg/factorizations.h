#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

// Factorisations of the matrices in the last two dims. docs/guide/linalg.md says where their derivatives exist. For
// complex matrices, a transpose is conjugated, and symmetric means Hermitian.
namespace lamina::linalg {

/// The lower triangular L with a = L Lᵀ, from the lower triangle of `a`; with `upper`, Lᵀ from the upper one. A matrix
/// that is not positive definite is an error.
Tensor cholesky(const Tensor& a, bool upper = false);

struct CholeskyExResult {
  Tensor factor;
  Tensor info;  ///< int32: 0, or the number from 1 of the first pivot that was not positive.
  LAMINA_FIELDS(factor, info);
};

/// `cholesky` without the error. A matrix that fails gets NaN for its factor, and 0 for its gradient.
CholeskyExResult cholesky_ex(const Tensor& a, bool upper = false);

/// How much of `q` is computed.
using QrMode = OneOf<kReduced, kComplete, kROnly>;

struct QrResult {
  Tensor q;
  Tensor r;
  LAMINA_FIELDS(q, r);
};

/// a = q r, where `q` has orthonormal columns and `r` is upper triangular. With `kComplete`, `q` is square, and with
/// `kROnly` it is empty.
QrResult qr(const Tensor& a, QrMode mode = kReduced);

/// The half of a symmetric matrix that is read.
using Triangle = OneOf<kLower, kUpper>;

struct EighResult {
  Tensor eigenvalues;   ///< Ascending.
  Tensor eigenvectors;  ///< As columns, with arbitrary signs.
  LAMINA_FIELDS(eigenvalues, eigenvectors);
};

/// The eigendecomposition of the symmetric matrix that one triangle of `a` gives.
EighResult eigh(const Tensor& a, Triangle uplo = kLower);
Tensor eigvalsh(const Tensor& a, Triangle uplo = kLower);

/// The solutions of a v = λ b v, for a positive definite `b`. The vectors have vᵀ b v = 1.
EighResult generalized_eigh(const Tensor& a, const Tensor& b, Triangle uplo = kLower);

struct SvdResult {
  Tensor u;
  Tensor s;  ///< Descending.
  Tensor vh;
  LAMINA_FIELDS(u, s, vh);
};

/// a = u diag(s) vh. With `full_matrices`, `u` and `vh` are completed to squares.
SvdResult svd(const Tensor& a, bool full_matrices = true);
Tensor svdvals(const Tensor& a);

struct PolarResult {
  Tensor u;  ///< The nearest matrix to `a` with orthonormal columns, or rows if it is wide.
  Tensor p;  ///< Symmetric and positive semidefinite.
  LAMINA_FIELDS(u, p);
};

/// a = u p. Unlike the same factors from `svd`, they have derivatives of every order at repeated singular values.
PolarResult polar(const Tensor& a);

}  // namespace lamina::linalg
