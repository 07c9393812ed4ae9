#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/nn/similarity.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <cmath>

namespace lamina {

using namespace internal;

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  const Call call("normalize");
  LAMINA_WIDEN_HALVES(normalize, x, options);
  check_floating(x);
  const Tensor norm = linalg::vector_norm(x, options.p, options.dim, /*keepdim=*/true);
  // A norm that is out of range would pass the vector off as zeros.
  return x / where(norm < options.eps, options.eps, where(norm < INFINITY, norm, NAN));
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, Dim dim, double eps) {
  const Call call("cosine_similarity");
  LAMINA_WIDEN_HALVES(cosine_similarity, a, b, dim, eps);
  if (!(eps >= 0)) fail("eps must be at least 0, but is ", eps, ".");
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  const DType dtype = lamina::result_type(a, b);
  const auto unit = [&](const Tensor& x) { return normalize(expand(x.to(dtype), shape), {.dim = dim, .eps = eps}); };
  return sum(unit(a) * unit(b), dim);
}

}  // namespace lamina
