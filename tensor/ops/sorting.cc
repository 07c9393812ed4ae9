#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>

namespace lamina {

using namespace internal;

Tensor argsort(const Tensor& x, int dim, bool descending) {
  const Call call("argsort");
  dim = resolve_dim(dim, x.dim());
  return x.dim() == 0 ? zeros({}, kInt64) : apply_primitive(Argsort{dim, descending}, x);
}

ValuesAndIndices sort(const Tensor& x, int dim, bool descending) {
  const Call call("sort");
  const Tensor indices = argsort(x, dim, descending);
  return {gather(x, dim, indices), indices};
}

ValuesAndIndices topk(const Tensor& x, int64_t k, int dim, bool largest) {
  const Call call("topk");
  Tensor indices = argsort(x, dim, largest);
  const int64_t size = x.dim() == 0 ? 1 : x.size(dim);
  if (k < 0 || k > size) fail(Cause::kOutOfRange, "k must be from 0 to ", size, ", but is ", k, ".");
  if (x.dim() > 0) indices = narrow(indices, dim, 0, k);
  return {gather(x, dim, indices), indices};
}

}  // namespace lamina
