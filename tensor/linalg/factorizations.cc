#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/subspaces.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina::linalg {

using namespace internal;

Tensor cholesky(const Tensor& a, bool upper) {
  const Call call("linalg::cholesky");
  LAMINA_WIDEN_HALVES(cholesky, a, upper);
  return transposed_if(upper, apply_primitive(Cholesky{}, transposed_if(upper, as_square_matrices(a))));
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
  const TensorList factors = factorize(Eigh{.vectors = true}, transposed_if(uplo == kUpper, as_square_matrices(a)));
  return {factors[0], factors[1]};
}

Tensor eigvalsh(const Tensor& a, Triangle uplo) {
  const Call call("linalg::eigvalsh");
  LAMINA_WIDEN_HALVES(eigvalsh, a, uplo);
  return apply_primitive(Eigh{.vectors = false}, transposed_if(uplo == kUpper, as_square_matrices(a)));
}

SvdResult svd(const Tensor& a, bool full_matrices) {
  const Call call("linalg::svd");
  LAMINA_WIDEN_HALVES(svd, a, full_matrices);
  const TensorList factors = factorize(Svd{full_matrices ? Svd::kFull : Svd::kThin}, as_matrices(a));
  return {factors[1], factors[0], transposed(factors[2])};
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
  return {u, symmetric_part(matmul(transposed(u), matrices))};
}

}  // namespace lamina::linalg
