#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/geometry.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>

namespace lamina {

using namespace internal;

namespace {

Tensor gaps_between_rows(const Tensor& a, const Tensor& b) {
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    fail("needs rows of one length, but got shapes ", a.shape(), " and ", b.shape(), ".");
  }
  return unsqueeze(floating(a), -2) - unsqueeze(floating(b), -3);
}

}  // namespace

Tensor cdist(const Tensor& a, const Tensor& b, double p) {
  const Call call("cdist");
  if (!(p >= 0)) fail("p cannot be negative, but is ", p, ".");
  const Tensor gaps = gaps_between_rows(a, b);
  return linalg::vector_norm(gaps, gaps.size(-1) == 0 ? 1 : p, -1);
}

Tensor squared_cdist(const Tensor& a, const Tensor& b) {
  const Call call("squared_cdist");
  return sum(square(gaps_between_rows(a, b)), -1);
}

Tensor linalg::cross(const Tensor& a, const Tensor& b, Dim dim) {
  const Call call("linalg::cross");
  if (a.dim() != b.dim() || a.size(dim) != 3 || b.size(dim) != 3) {
    fail("needs equal ranks and size 3 along dim ", dim, ", but got shapes ", a.shape(), " and ", b.shape(), ".");
  }
  const DType dtype = promote_types(a.dtype(), b.dtype());
  if (dtype == kBool) fail("does not take bool tensors. Convert them with to().");
  return apply_primitive(Cross{resolve_dim(dim, a.dim())}, a.to(dtype), b.to(dtype));
}

}  // namespace lamina
