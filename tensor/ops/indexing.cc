#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina {

using namespace internal;

namespace {

Tensor at_least_1d(const Tensor& x) { return x.dim() == 0 ? reshape(x, {1}) : x; }

/// The corner of `x` that `index` covers along every dim but `dim`.
Tensor covered_part(Tensor x, int dim, const Tensor& index) {
  bool covered = index.dim() == x.dim();
  for (int other = 0; covered && other < x.dim(); ++other) covered = other == dim || index.size(other) <= x.size(other);
  if (!covered) fail("an index of shape ", index.shape(), " does not fit within shape ", x.shape(), ".");
  for (int other = 0; other < x.dim(); ++other) {
    if (other != dim) x = narrow(x, other, 0, index.size(other));
  }
  return x;
}

}  // namespace

Tensor internal::as_indices(const Tensor& index) {
  check_integral(index, "the index");
  return index.to(kInt64);
}

Tensor internal::take(const Tensor& x, int dim, const Tensor& index, bool negative) {
  Shape along_dim;
  along_dim.resize(x.dim(), 1);
  along_dim[dim] = index.numel();
  const Tensor slices = apply_primitive(Gather{dim, {.negative = negative}}, x, reshape(as_indices(index), along_dim));
  const int64_t* sizes = x.shape().begin();
  return reshape(slices, joined(joined({sizes, sizes + dim}, index.shape()), {sizes + dim + 1, x.shape().end()}));
}

Tensor gather(const Tensor& x, int dim, const Tensor& index) {
  const Call call("gather");
  dim = resolve_dim(dim, x.dim());
  const Tensor indices = at_least_1d(as_indices(index));
  return reshape(apply_primitive(Gather{dim}, covered_part(at_least_1d(x), dim, indices), indices), index.shape());
}

Tensor index_select(const Tensor& x, int dim, const Tensor& index) {
  const Call call("index_select");
  if (index.dim() > 1) fail("the index must be a vector, but has shape ", index.shape(), ".");
  const Tensor slices = take(at_least_1d(x), resolve_dim(dim, x.dim()), at_least_1d(index), /*negative=*/false);
  return x.dim() == 0 ? reshape(slices, {}) : slices;
}

}  // namespace lamina
