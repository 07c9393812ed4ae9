#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

Tensor accumulate(const char* name, bool multiply, const Tensor& x, int dim) {
  const Call call(name);
  const Recurrence recurrence{.dim = resolve_dim(dim, x.dim()), .from_one = multiply};
  Tensor values = is_floating_point(x.dtype()) ? x : x.to(kInt64);
  if (x.dim() == 0) return values;
  const Tensor constant = everywhere(multiply ? 0 : 1, x.shape(), values.dtype());
  return multiply ? apply_primitive(recurrence, values, constant) : apply_primitive(recurrence, constant, values);
}

}  // namespace

Tensor cumsum(const Tensor& x, Dim dim) { return accumulate("cumsum", /*multiply=*/false, x, dim); }

Tensor cumprod(const Tensor& x, Dim dim) { return accumulate("cumprod", /*multiply=*/true, x, dim); }

Tensor diff(const Tensor& x) { return diff(x, 1); }

Tensor diff(const Tensor& x, int n, Dim dim) {
  const Call call("diff");
  LAMINA_WIDEN_HALVES(diff, x, n, dim);
  dim = existing_dim(x, dim);
  constexpr int kMostDifferences = 1 << 16;
  if (n < 0 || n > kMostDifferences) fail("n must be from 0 to ", kMostDifferences, ", but is ", n, ".");
  Tensor result = x;
  for (; n > 0 && result.size(dim) > 0; --n) {
    const Tensor later = narrow(result, dim, 1, result.size(dim) - 1);
    const Tensor earlier = narrow(result, dim, 0, result.size(dim) - 1);
    result = x.dtype() == kBool ? ne(later, earlier) : sub(later, earlier);
  }
  return result;
}

}  // namespace lamina
