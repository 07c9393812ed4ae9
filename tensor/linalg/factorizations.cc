#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/linalg/subspaces.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina::linalg {

using namespace internal;

Tensor cholesky(const Tensor& a, bool upper) {
  const Call call("linalg::cholesky");
  LAMINA_WIDEN_HALVES(cholesky, a, upper);
  const Tensor factor = apply_primitive(Cholesky{}, adjoint_if(upper, as_square_matrices(a)));
  if (a.numel() > 0)
    check(~isnan(select(select(detach(distinct_matrices(factor)), -1, -1), -1, -1)),
          "the matrix is not positive definite, or holds NaN or infinity. See linalg::cholesky_ex.");
  return adjoint_if(upper, factor);
}

CholeskyExResult cholesky_ex(const Tensor& a, bool upper) {
  const Call call("linalg::cholesky_ex");
  LAMINA_WIDEN_HALVES(cholesky_ex, a, upper);
  const auto for_order = [](const Tensors& x) {
    Tensor factor = apply_primitive(Cholesky{}, detach(x[0]));
    const Tensor info = first_failure(isnan(diagonal(factor, 0, -2, -1)));
    const Tensor is_good = as_column(as_column(eq(info, 0)));
    if (derivative_order(x[0]) > 0)
      factor = apply_primitive(Cholesky{}, where(is_good, x[0], eye(x[0].size(-1), x[0].dtype())));
    return Tensors{where(is_good, factor, NAN), info};
  };
  const Tensors results = by_derivative_order(for_order, {adjoint_if(upper, as_square_matrices(a))});
  return {adjoint_if(upper, results[0]), results[1]};
}

QrResult qr(const Tensor& a, QrMode mode) {
  const Call call("linalg::qr");
  LAMINA_WIDEN_HALVES(qr, a, mode);
  const TensorList factors = factorize(Qr{.complete = mode == kComplete}, as_matrices(a));
  return {mode == kROnly ? zeros({0}, factors[1].dtype()) : factors[0], factors[1]};
}

EighResult eigh(const Tensor& a, Triangle uplo) {
  const Call call("linalg::eigh");
  LAMINA_WIDEN_HALVES(eigh, a, uplo);
  const TensorList factors = factorize(Eigh{.vectors = true}, adjoint_if(uplo == kUpper, as_square_matrices(a)));
  return {factors[0], factors[1]};
}

Tensor eigvalsh(const Tensor& a, Triangle uplo) {
  const Call call("linalg::eigvalsh");
  LAMINA_WIDEN_HALVES(eigvalsh, a, uplo);
  return apply_primitive(Eigh{.vectors = false}, adjoint_if(uplo == kUpper, as_square_matrices(a)));
}

EighResult generalized_eigh(const Tensor& a, const Tensor& b, Triangle uplo) {
  const Call call("linalg::generalized_eigh");
  LAMINA_WIDEN_HALVES(generalized_eigh, a, b, uplo);
  const Tensor given = adjoint_if(uplo == kUpper, as_square_matrices(a));
  const Tensor factor = cholesky(adjoint_if(uplo == kUpper, as_square_matrices(b)));
  const Tensor whole = where(is_mirrored(given), symmetric_part(given), symmetric_part(tril(given) + tril(given, -1)));
  const Tensor half = solve_triangular(factor, whole, {.upper = false});
  const auto [values, vectors] = eigh(symmetric_part(solve_triangular(factor, adjoint(half), {.upper = false})));
  return {values, solve_triangular(adjoint(factor), vectors, {.upper = true})};
}

SvdResult svd(const Tensor& a, bool full_matrices) {
  const Call call("linalg::svd");
  LAMINA_WIDEN_HALVES(svd, a, full_matrices);
  const TensorList factors = factorize(Svd{full_matrices ? Svd::kFull : Svd::kThin}, as_matrices(a));
  return {factors[1], factors[0], adjoint(factors[2])};
}

Tensor svdvals(const Tensor& a) {
  const Call call("linalg::svdvals");
  LAMINA_WIDEN_HALVES(svdvals, a);
  return apply_primitive(Svd{Svd::kAbsent}, as_matrices(a));
}

PolarResult polar(const Tensor& a) {
  const Call call("linalg::polar");
  LAMINA_WIDEN_HALVES(polar, a);
  const Tensor matrices = as_matrices(a);
  const auto for_order = [](const Tensors& x) {
    return Tensors{orthogonal_factor(x[0], svd(detach(x[0]), /*full_matrices=*/false))};
  };
  const Tensor u = by_derivative_order(for_order, {matrices})[0];
  return {u, symmetric_part(matmul(adjoint(u), matrices))};
}

}  // namespace lamina::linalg
