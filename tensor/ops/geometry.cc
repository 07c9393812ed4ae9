#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/geometry.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>

namespace lamina {

using namespace internal;

Tensor cdist(const Tensor& a, const Tensor& b, double p) {
  const Call call("cdist");
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    fail("needs rows of one length, but got shapes ", a.shape(), " and ", b.shape(), ".");
  }
  if (!(p >= 0)) fail("p cannot be negative, but is ", p, ".");
  const Tensor gaps = unsqueeze(floating(a), -2) - unsqueeze(floating(b), -3);
  if (p == 0) return sum(ne(gaps, 0).to(gaps.dtype()), -1);
  if (p == 1 || gaps.size(-1) == 0) return sum(abs(gaps), -1);
  if (std::isinf(p)) return amax(abs(gaps), -1);
  return power_flat_at_zero(sum(p == 2 ? gaps * gaps : power_flat_at_zero(abs(gaps), p), -1), 1 / p);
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
