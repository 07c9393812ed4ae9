#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/quantiles.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <cmath>

namespace lamina {

using namespace internal;

namespace {

void check_has_elements(const Tensor& x, int dim) {
  if (x.size(dim) == 0) fail("there are no elements to choose from along dim ", dim, " of shape ", x.shape(), ".");
}

/// The point at `weight` from `low` to `high`, which may be infinite, or so far apart that their difference is.
Tensor between(const Tensor& low, const Tensor& high, const Tensor& weight) {
  const Tensor is_plain = isfinite(low) & isfinite(high);
  const Tensor unbounded = where(eq(weight, 0), low, where(eq(weight, 1), high, detach(low + high)));
  const Tensor scale = where(isfinite(high - low), 1, 2).to(low.dtype());
  return where(is_plain, scale * lerp(where(is_plain, low, 0) / scale, where(is_plain, high, 0) / scale, weight),
               unbounded);
}

/// What lies at each `place` along dim 0 of `sorted`. A place need not be whole.
Tensor value_at(const Tensor& sorted, const Tensor& place, Interpolation interpolation) {
  const auto at = [&](const Tensor& whole) { return index_select(sorted, 0, whole.to(kInt64)); };
  if (interpolation == kNearest) return at(round(place));
  if (interpolation == kLowerValue) return at(floor(place));
  if (interpolation == kHigherValue) return at(ceil(place));
  const auto blend = [&](const Tensor& below, const Tensor& above, const Tensor& weight) {
    const Tensor low = at(below);
    const Tensor high = at(above);
    return between(low, high, along_dim(weight, 0, sorted.dim()).to(sorted.dtype()));
  };
  if (interpolation == kMidpoint) return blend(floor(place), ceil(place), full_like(place, 0.5));
  // At an element itself, the slope by `q` is that toward the next one, if there is one.
  const int64_t last = sorted.size(0) - 1;
  const Tensor below = clamp(floor(place), {}, std::max<int64_t>(last - 1, 0));
  return blend(below, minimum(below + 1, last), place - below);
}

}  // namespace

Tensor median(const Tensor& x) {
  const Call call("median");
  return median(flatten(x), 0).values;
}

ValuesAndIndices median(const Tensor& x, Dim dim, bool keepdim) {
  const Call call("median");
  dim = resolve_dim(dim, x.dim());
  const Tensor lines = at_least_1d(x);
  check_has_elements(lines, dim);
  const Tensor is_nan = isnan(lines);
  const Tensor middle = narrow(argsort(lines, dim), dim, (lines.size(dim) - 1) / 2, 1);
  const Tensor indices =
      where(any(is_nan, dim, /*keepdim=*/true), argmax(is_nan.to(kUInt8), dim, /*keepdim=*/true), middle);
  const Shape shape = x.dim() == 0 ? Shape{} : reduced_shape(x.shape(), {dim}, keepdim);
  return {reshape(gather(lines, dim, indices), shape), reshape(indices, shape)};
}

Tensor quantile(const Tensor& x, const Operand& q, std::optional<Dim> dim, bool keepdim, Interpolation interpolation) {
  const Call call("quantile");
  LAMINA_WIDEN_HALVES(quantile, x, q, dim, keepdim, interpolation);
  check_floating(x);
  const Tensor fractions = Operand(q).to(kFloat64);
  if (fractions.dim() > 1) fail("q must be a number or a vector, but has shape ", fractions.shape(), ".");
  check((fractions >= 0) & (fractions <= 1), "q must be from 0 to 1.");
  const Dims dims = resolve_dims(dim ? Dims(*dim) : Dims(kAllDims), x.dim());
  const Tensor lines = dims.size() == 1 ? movedim(x, dims, 0) : flatten(x);
  check_has_elements(lines, 0);
  const Tensor sorted = sort(lines, 0).values;
  Tensor place = flatten(fractions) * (lines.size(0) - 1);
  if (interpolation != kLinear && q.tensor().defined() && q.tensor().dtype() == kFloat32) {
    // A float32 0.7 is a little below 7 / 10, which must not make it choose another element.
    const Tensor meant = round(2 * place) / 2;
    place = where(abs(place - meant) <= epsilon_of(kFloat32) / 2 * place, meant, place);
  }
  Tensor values = value_at(sorted, place, interpolation);
  values = where(isnan(narrow(sorted, 0, -1, 1)), NAN, values);
  return reshape(values, joined(fractions.shape(), reduced_shape(x.shape(), dims, keepdim)));
}

}  // namespace lamina
