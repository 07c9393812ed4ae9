#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/functions.h>
#include <lamina/tensor/linalg/general.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

void add_linalg_schemas(Registry& registry) {
  LAMINA_SCHEMA(linalg::solve, "A, B, left");
  LAMINA_SCHEMA(linalg::solve_triangular, "A, B, **");
  LAMINA_SCHEMA(cholesky_solve, "B, L, upper");
  LAMINA_SCHEMA(linalg::inv, "A");
  LAMINA_SCHEMA(linalg::pinv, "A, **");
  LAMINA_SCHEMA(linalg::lstsq, "A, B, rcond");

  LAMINA_SCHEMA(linalg::det, "A");
  LAMINA_SCHEMA(linalg::slogdet, "A");
  LAMINA_SCHEMA(linalg::matrix_exp, "A");

  LAMINA_SCHEMA(linalg::cholesky, "A, upper");
  LAMINA_SCHEMA(linalg::qr, "A, mode");
  LAMINA_SCHEMA(linalg::eigh, "A, UPLO");
  LAMINA_SCHEMA(linalg::eigvalsh, "A, UPLO");
  LAMINA_SCHEMA(linalg::svd, "A, full_matrices");
  LAMINA_SCHEMA(linalg::svdvals, "A");
  LAMINA_SCHEMA(linalg::polar, "A");
  LAMINA_SCHEMA(linalg::cholesky_ex, "A, upper");
  LAMINA_SCHEMA(linalg::solve_ex, "A, B, left");
  LAMINA_SCHEMA(linalg::inv_ex, "A");
  LAMINA_SCHEMA(linalg::generalized_eigh, "A, B, UPLO");
  LAMINA_SCHEMA(linalg::lu, "A");
  LAMINA_SCHEMA(linalg::eig, "A");
  LAMINA_SCHEMA(linalg::eigvals, "A");

  LAMINA_SCHEMA(linalg::vector_norm, "x, ord=2, dim=None, keepdim");
  LAMINA_SCHEMA_OVERLOAD("linalg.matrix_norm", linalg::matrix_norm, "A, ord=fro, dim=[-2, -1], keepdim",
                         Tensor(*)(const Tensor&, linalg::MatrixNormKind, const Dims&, bool));
  LAMINA_SCHEMA_OVERLOAD("linalg.matrix_norm", linalg::matrix_norm, "A, ord, dim=[-2, -1], keepdim",
                         Tensor(*)(const Tensor&, double, const Dims&, bool));
}

}  // namespace lamina::internal
