#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/geometry.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/ops/blocks.h>
#include <lamina/tensor/ops/rearrange.h>
#include <cmath>

namespace lamina {

using namespace internal;

namespace {

/// `measure` of the difference of each row of `a` and each of `b`, which lies along the last dim.
Tensor between_rows(const Tensor& a, const Tensor& b, const std::function<Tensor(const Tensor&)>& measure) {
  if (a.dim() < 2 || b.dim() < 2 || a.size(-1) != b.size(-1)) {
    fail("needs rows of one length, but got shapes ", a.shape(), " and ", b.shape(), ".");
  }
  const auto for_block = [=](const Tensors& x) { return Tensors{measure(unsqueeze(x[0], -2) - unsqueeze(x[1], -3))}; };
  const Shape gaps = broadcast_shapes(with_dim(a.shape(), a.dim() - 1, 1), with_dim(b.shape(), b.dim() - 2, 1));
  check_shape(gaps);
  const int64_t block = block_elements();
  // For a few short rows, as of a molecule's atoms, blocks would save little and cost time.
  const bool is_modest = a.size(-1) <= 4 && a.size(-2) * b.size(-2) <= 1 << 16;
  if (is_modest || numel_of(gaps) <= 2 * block || a.device() == kMeta || b.device() == kMeta) {
    return for_block({floating(a), floating(b)})[0];
  }
  const int64_t pairs = std::max<int64_t>(block / (numel_of(gaps) / a.size(-2) / b.size(-2)), 1);
  const int64_t height = std::min(a.size(-2), std::max(static_cast<int64_t>(std::sqrt(pairs)), pairs / b.size(-2)));
  const Tensors columns = split(floating(b), pairs / height, -2);
  Tensors bands;
  for (const Tensor& rows : split(floating(a), height, -2)) {
    Tensors blocks;
    for (const Tensor& others : columns) blocks.push_back(recomputed(for_block, {rows, others})[0]);
    bands.push_back(cat(blocks, -1));
  }
  return cat(bands, -2);
}

}  // namespace

Tensor cdist(const Tensor& a, const Tensor& b, double p) {
  const Call call("cdist");
  LAMINA_WIDEN_HALVES(cdist, a, b, p);
  if (!(p >= 0)) fail("p cannot be negative, but is ", p, ".");
  Tensor distances =
      between_rows(a, b, [=](const Tensor& gaps) { return norm_flat_at_zero(gaps, gaps.size(-1) == 0 ? 1 : p, -1); });
  if (p == 0) return distances;
  const auto for_order = [](const Tensors& x) {
    if (derivative_order(x[0]) < 2) return Tensors{x[0]};
    return Tensors{
        with_kinks_at_zero(x[0], unsqueeze(sum(floating(x[1]), -1), -1) - unsqueeze(sum(floating(x[2]), -1), -2))};
  };
  return by_derivative_order(for_order, {std::move(distances), a, b})[0];
}

Tensor squared_cdist(const Tensor& a, const Tensor& b) {
  const Call call("squared_cdist");
  LAMINA_WIDEN_HALVES(squared_cdist, a, b);
  return between_rows(a, b, [](const Tensor& gaps) { return sum(square(gaps), -1); });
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
