#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>

namespace lamina {

using namespace internal;

namespace {

ValuesAndIndices pick(const Tensor& x, int dim, const Tensor& indices, bool keepdim) {
  const Tensor values = gather(x, dim, indices);
  return keepdim ? ValuesAndIndices{values, indices} : ValuesAndIndices{squeeze(values, dim), squeeze(indices, dim)};
}

}  // namespace

Tensor max(const Tensor& x) {
  const Call call("max");
  return amax(x);
}

Tensor min(const Tensor& x) {
  const Call call("min");
  return amin(x);
}

ValuesAndIndices max(const Tensor& x, Dim dim, bool keepdim) {
  const Call call("max");
  return pick(x, dim, argmax(x, dim, /*keepdim=*/true), keepdim);
}

ValuesAndIndices min(const Tensor& x, Dim dim, bool keepdim) {
  const Call call("min");
  return pick(x, dim, argmin(x, dim, /*keepdim=*/true), keepdim);
}

Tensor argsort(const Tensor& x, Dim dim, bool descending) {
  const Call call("argsort");
  dim = resolve_dim(dim, x.dim());
  return x.dim() == 0 ? zeros({}, kInt64) : apply_primitive(Argsort{dim, descending}, x);
}

ValuesAndIndices sort(const Tensor& x, Dim dim, bool descending) {
  const Call call("sort");
  const Tensor indices = argsort(x, dim, descending);
  return {gather(x, dim, indices), indices};
}

ValuesAndIndices topk(const Tensor& x, int64_t k, Dim dim, bool largest) {
  const Call call("topk");
  Tensor indices = argsort(x, dim, largest);
  const int64_t size = x.dim() == 0 ? 1 : x.size(dim);
  if (k < 0 || k > size) fail(Cause::kOutOfRange, "k must be from 0 to ", size, ", but is ", k, ".");
  if (x.dim() > 0) indices = narrow(indices, dim, 0, k);
  return {gather(x, dim, indices), indices};
}

Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right) {
  const Call call("searchsorted");
  const int last = existing_dim(sorted, -1);
  if (last > 0 &&
      (values.dim() != sorted.dim() || without_dim(values.shape(), last) != without_dim(sorted.shape(), last))) {
    fail("shapes ", sorted.shape(), " and ", values.shape(), " may differ only in the last dim.");
  }
  const DType dtype = promote_types(sorted.dtype(), values.dtype());
  return reshape(apply_primitive(SearchSorted{right}, sorted.to(dtype), at_least_1d(values).to(dtype)), values.shape());
}

}  // namespace lamina
