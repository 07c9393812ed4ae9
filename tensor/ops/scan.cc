#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

Tensor accumulate(const char* name, bool multiply, const Tensor& x, int dim) {
  const Call call(name);
  const Recurrence recurrence{.dim = resolve_dim(dim, x.dim()), .from_one = multiply};
  Tensor values = is_inexact(x.dtype()) ? x : x.to(kInt64);
  if (x.dim() == 0) return values;
  const Tensor constant = everywhere(multiply ? 0 : 1, x.shape(), values.dtype());
  return multiply ? apply_primitive(recurrence, values, constant) : apply_primitive(recurrence, constant, values);
}

ValuesAndIndices running_extremum(const char* name, bool largest, const Tensor& x, int dim) {
  const Call call(name);
  dim = resolve_dim(dim, x.dim());
  const Tensor indices = reshape(apply_primitive(RunningArgExtremum{largest, dim}, at_least_1d(x)), x.shape());
  return {gather(x, dim, indices), indices};
}

}  // namespace

ValuesAndIndices cummax(const Tensor& x, Dim dim) { return running_extremum("cummax", /*largest=*/true, x, dim); }
ValuesAndIndices cummin(const Tensor& x, Dim dim) { return running_extremum("cummin", /*largest=*/false, x, dim); }

Tensor logcumsumexp(const Tensor& x, Dim dim) {
  const Call call("logcumsumexp");
  LAMINA_WIDEN_HALVES(logcumsumexp, x, dim);
  dim = resolve_dim(dim, x.dim());
  Tensor values = floating(x);
  if (x.dim() == 0 || x.numel() == 0) return values;
  // Each sum is in units of its largest term. That term is a constant 1, so that no derivative has to cancel it.
  const auto [peaks, places] = cummax(values, dim);
  const Tensor is_finite = isfinite(peaks);
  const Tensor is_peak = eq(places, along_dim(arange(x.size(dim), kInt64), dim, x.dim()));
  const Tensor before = cat({narrow(peaks, dim, 0, 1), narrow(peaks, dim, 0, x.size(dim) - 1)}, dim);
  const Tensor factors = where(is_finite, exp(where(is_finite & is_peak, before - peaks, 0)), 0);
  const Tensor sums = apply_primitive(Recurrence{dim}, factors, exp(where(is_finite & ~is_peak, values - peaks, 0)));
  return peaks + log(sums);
}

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
