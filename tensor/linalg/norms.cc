#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/ops/complex.h>
#include <cmath>

namespace lamina::linalg {

using namespace internal;

namespace {

/// The largest of the non-negative `x` along `dims` if `ord` is positive, and the smallest if not.
Tensor extreme(const Tensor& x, double ord, const Dims& dims, bool keepdim) {
  return ord > 0 ? amax(x, dims, keepdim) : amin(x, dims, keepdim);
}

/// `norm` of the matrices along `dims`, which it gets as the last two.
template <class Norm>
Tensor along_matrix_dims(const Tensor& a, const Dims& dims, bool keepdim, const Norm& norm) {
  const Call call("linalg::matrix_norm");
  LAMINA_WIDEN_HALVES(along_matrix_dims, a, dims, keepdim, norm);
  const Tensor matrices = as_matrices(a);
  const Dims resolved = resolve_dims(dims, a.dim());
  if (resolved.size() != 2) fail("needs two dims, but got ", resolved, ".");
  return reshape(norm(movedim(matrices, resolved, {-2, -1})), reduced_shape(a.shape(), resolved, keepdim));
}

Tensor norm_of(const Tensor& values, double ord, const Dims& dims, bool keepdim) {
  if (ord == 2) {
    const Dims resolved = resolve_dims(dims, values.dim());
    return resolved.empty() ? abs(values) : apply_primitive(Norm{resolved, keepdim}, values);
  }
  if (ord == 1) return sum(abs(values), dims, keepdim);
  if (ord == 0) return sum(ne(values, 0).to(values.dtype()), dims, keepdim);
  const Tensor sizes = abs(values);
  if (std::isinf(ord)) return extreme(sizes, ord, dims, keepdim);

  // High powers soon leave the dtype's range, so the element that dominates is scaled to 1.
  const Tensor constant = detach(sizes);
  const Tensor dominant = ord > 0 ? largest_size(constant, dims) : amin(constant, dims, /*keepdim=*/true);
  const Tensor scale = where(logical_and(dominant > 0, isfinite(dominant)), dominant, 1);
  const Tensor terms = ord > 1 ? pow(sizes / scale, ord) : power_flat_at_zero(sizes / scale, ord);
  const Tensor root = power_flat_at_zero(sum(terms, dims, keepdim), 1 / ord);
  return root * reshape(scale, root.shape());
}

}  // namespace

Tensor vector_norm(const Tensor& x, double ord, const Dims& dims, bool keepdim) {
  const Call call("linalg::vector_norm");
  LAMINA_WIDEN_HALVES(vector_norm, x, ord, dims, keepdim);
  if (std::isnan(ord)) fail("ord must be a number, but is NaN.");
  if (is_complex(x.dtype())) {
    if (ord != 2) return vector_norm(abs(x), ord, dims, keepdim);
    const Dims resolved = resolve_dims(dims, x.dim());
    Dims with_parts = resolved;
    with_parts.push_back(x.dim());
    return reshape(vector_norm(as_pairs(x), 2, with_parts), reduced_shape(x.shape(), resolved, keepdim));
  }
  const auto for_order = [=](const Tensors& values) {
    const Tensor norm = norm_of(values[0], ord, dims, keepdim);
    if (ord <= 0 || values[0].numel() == 0 || derivative_order(values[0]) < 2) return Tensors{norm};
    return Tensors{with_kinks_at_zero(norm, sum(values[0], dims, keepdim))};
  };
  return by_derivative_order(for_order, {floating(x)})[0];
}

Tensor matrix_norm(const Tensor& a, MatrixNormKind ord, const Dims& dims, bool keepdim) {
  return along_matrix_dims(a, dims, keepdim, [&](const Tensor& matrices) {
    return ord == kFro ? vector_norm(matrices, 2, {-2, -1}) : sum(svdvals(matrices), -1);
  });
}

Tensor matrix_norm(const Tensor& a, double ord, const Dims& dims, bool keepdim) {
  return along_matrix_dims(a, dims, keepdim, [&](const Tensor& matrices) {
    const double kind = std::abs(ord);
    if (kind != 1 && kind != 2 && !std::isinf(kind)) {
      fail("ord must be kFro, kNuc, or plus or minus 1, 2 or infinity, but is ", ord, ".");
    }
    const auto for_order = [=](const Tensors& x) {
      const Tensor candidates = kind == 2 ? svdvals(x[0]) : sum(abs(x[0]), kind == 1 ? -2 : -1);
      if (ord > 0 && candidates.size(-1) == 0) return Tensors{sum(candidates, -1)};
      const Tensor norm = extreme(candidates, ord, -1, /*keepdim=*/false);
      if (derivative_order(x[0]) < 2) return Tensors{norm};
      const Tensor parts = is_complex(x[0].dtype()) ? real(x[0]) + imag(x[0]) : x[0];
      return Tensors{with_kinks_at_zero(norm, sum(parts, {-2, -1}))};
    };
    return by_derivative_order(for_order, {matrices})[0];
  });
}

}  // namespace lamina::linalg

namespace lamina::internal {

Tensor with_kinks_at_zero(const Tensor& norm, const Tensor& carrier) {
  const Tensor is_zero = eq(norm, 0);
  return nondifferentiable_where(is_zero, where(is_zero, carrier - detach(carrier), norm));
}

Tensor norm_flat_at_zero(const Tensor& x, double ord, const Dims& dims) {
  return linalg::norm_of(x, ord, dims, /*keepdim=*/false);
}

}  // namespace lamina::internal
