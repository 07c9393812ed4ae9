#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/functions.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina::linalg {

using namespace internal;

Tensor det(const Tensor& a) {
  const Call call("linalg::det");
  LAMINA_WIDEN_HALVES(det, a);
  return apply_primitive(Determinant{.log = false}, as_square_matrices(a));
}

SlogdetResult slogdet(const Tensor& a) {
  const Call call("linalg::slogdet");
  LAMINA_WIDEN_HALVES(slogdet, a);
  const TensorList parts = factorize(Determinant{.log = true}, as_square_matrices(a));
  return {parts[0], parts[1]};
}

Tensor matrix_exp(const Tensor& a) {
  const Call call("linalg::matrix_exp");
  LAMINA_WIDEN_HALVES(matrix_exp, a);
  return apply_primitive(MatrixExp{}, as_square_matrices(a));
}

}  // namespace lamina::linalg
