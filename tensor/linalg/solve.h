#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

// Linear systems and inverses. A matrix is the last two dims; the others broadcast, and a broadcast matrix is factored
// once. Dtypes promote, and integers give the default one.
namespace lamina {
namespace linalg {

/// The x with a x = b, or x a = b if not `left`. A singular `a` is an error. On the left, `b` holds vectors if it has
/// one dim, or the shape of `a` without its last dim.
Tensor solve(const Tensor& a, const Tensor& b, bool left = true);

struct SolveExResult {
  Tensor result;
  /// int32, for each matrix of `a`: 0, or the number from 1 of the first row whose pivot is 0 or not finite, or whose
  /// result overflows.
  Tensor info;
  LAMINA_FIELDS(result, info);
};

/// `solve` and `inv` without the error. A matrix that is singular, or whose result overflows, gets NaN for its result
/// and passes on no gradient.
SolveExResult solve_ex(const Tensor& a, const Tensor& b, bool left = true);
SolveExResult inv_ex(const Tensor& a);

struct SolveTriangularOptions {
  bool upper = false;          ///< Which triangle of `a` is read.
  bool left = true;            ///< Whether to solve a x = b, or x a = b.
  bool unitriangular = false;  ///< Whether to take the diagonal as ones, without reading it.
  LAMINA_FIELDS(upper, left, unitriangular);
};

/// `solve` for a triangular `a` and a `b` that holds matrices, or is one vector. As in a division, a zero on the
/// diagonal gives inf or NaN.
Tensor solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options);

/// The inverse. A singular matrix is an error.
Tensor inv(const Tensor& a);

/// Singular values up to max(atol, rtol × the largest) count as zero.
struct PinvOptions {
  std::optional<double> rtol{};  ///< By default the dtype's epsilon times the longer side, or 0 if `atol` is positive.
  std::optional<double> atol{};  ///< By default 0.
  LAMINA_FIELDS(rtol, atol);
};

/// The Moore-Penrose pseudo-inverse. Its derivatives take the number of singular values that count as fixed.
Tensor pinv(const Tensor& a, const PinvOptions& options = {});

struct LstsqResult {
  Tensor solution;
  Tensor residuals;  ///< The squared norm of each column of a x - b, whatever the shape and rank of `a`.
  Tensor rank;
  Tensor singular_values;
  LAMINA_FIELDS(solution, residuals, rank, singular_values);
};

/// The shortest x among those that minimise |a x - b|. `rcond` is the `rtol` of `pinv`, and `b` is as for `solve`.
LstsqResult lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond = {});

}  // namespace linalg

/// The x with a x = b, given `factor` = `linalg::cholesky(a, upper)`.
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false);

}  // namespace lamina
