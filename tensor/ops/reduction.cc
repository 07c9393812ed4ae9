#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <cmath>

namespace lamina {

using namespace internal;

namespace {

int64_t count_along(const Tensor& x, const Dims& dims) {
  int64_t count = 1;
  for (const int dim : resolve_dims(dims, x.dim())) count *= x.shape()[dim];
  return count;
}

void check_not_empty(const Tensor& x, const Dims& dims) {
  if (count_along(x, dims) == 0)
    fail("there are no elements to choose from along the reduced dims of shape ", x.shape(), ".");
}

Tensor extremum(const char* name, Binary::Function function, const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call(name);
  check_not_empty(x, dims);
  return apply_primitive(Extremum{function, resolve_dims(dims, x.dim()), keepdim}, x);
}

Tensor arg_extremum(const char* name, bool largest, const Tensor& x, std::optional<int> dim, bool keepdim) {
  const Call call(name);
  const Dims dims = resolve_dims(dim ? Dims(*dim) : Dims(kAllDims), x.dim());
  check_not_empty(x, dims);
  const Tensor indices = dims.size() == 1 ? apply_primitive(ArgExtremum{largest, dims[0]}, x)
                                          : apply_primitive(ArgExtremum{largest, 0}, flatten(x));
  return reshape(indices, reduced_shape(x.shape(), dims, keepdim));
}

/// The sum of narrow integers, as int64. They are widened piece by piece, since all of a large mask would take eight
/// times its memory.
Tensor widened_sum(const Tensor& x, const Sum& sum) {
  constexpr int64_t kPieceElements = 1 << 21;
  if (x.numel() <= kPieceElements || x.device() == kMeta) return apply_primitive(sum, x.to(kInt64));
  const int dim = std::ranges::max(sum.dims, {}, [&](int reduced) { return x.size(reduced); });
  const int64_t size = x.size(dim);
  constexpr int64_t kShortest = 16;
  const int64_t length = std::max(kPieceElements / (x.numel() / size), kShortest);
  const auto piece = [&](int64_t start) {
    return apply_primitive(sum, narrow(x, dim, start, std::min(length, size - start)).to(kInt64));
  };
  Tensor total = piece(0);
  for (int64_t start = length; start < size; start += length) total += piece(start);
  return total;
}

/// `x` with its resolved `dims` merged into one, which comes last.
Tensor as_lines(const Tensor& x, const Dims& dims) {
  const Tensor moved = movedim(x, dims, dim_range(x.dim() - static_cast<int>(dims.size()), x.dim()));
  return reshape(moved, joined(reduced_shape(x.shape(), dims, false), {count_along(x, dims)}));
}

double degrees_of_freedom(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  return std::max(static_cast<double>(count_along(x, dims)) - options.correction, 0.0);
}

}  // namespace

Tensor sum(const Tensor& x) { return sum(x, kAllDims); }

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call("sum");
  Dims resolved = resolve_dims(dims, x.dim());
  if (resolved.empty()) return is_inexact(x.dtype()) ? x : x.to(kInt64);
  if (!is_inexact(x.dtype()) && x.dtype() != kInt64) return widened_sum(x, {std::move(resolved), keepdim});
  return apply_primitive(Sum{std::move(resolved), keepdim}, x);
}

Tensor prod(const Tensor& x) { return prod(x, kAllDims); }

Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call("prod");
  LAMINA_WIDEN_HALVES(prod, x, dims, keepdim);
  const Dims resolved = resolve_dims(dims, x.dim());
  if (count_along(x, dims) == 0) return sum(x, dims, keepdim) + 1;
  // Derivatives multiply partial products, which can leave float32's range although the whole does not.
  const bool widens = real_dtype(x.dtype()) == kFloat32;
  const Tensor lines = as_lines(widens ? x.to(double_precision(x.dtype())) : x, resolved);
  const Tensor products = reshape(select(cumprod(lines, -1), -1, -1), reduced_shape(x.shape(), resolved, keepdim));
  return widens ? products.to(x.dtype()) : products;
}

Tensor mean(const Tensor& x) { return mean(x, kAllDims); }

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call("mean");
  LAMINA_WIDEN_HALVES(mean, x, dims, keepdim);
  if (!is_complex(x.dtype())) check_floating(x);
  return sum(x, dims, keepdim) / count_along(x, dims);
}

Tensor var(const Tensor& x) { return var(x, kAllDims); }

Tensor var(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  const Call call("var");
  LAMINA_WIDEN_HALVES(var, x, dims, options);
  if (is_complex(x.dtype())) return var(real(x), dims, options) + var(imag(x), dims, options);
  // A sum of float32 squares can overflow although their mean does not.
  Tensor squares = sum(square(deviations(x, dims).to(kFloat64)), dims, options.keepdim);
  // The variance of nothing is a constant, so its derivative is 0 rather than 0 / 0.
  if (count_along(x, dims) == 0) return squares.to(x.dtype()) + NAN;
  return (std::move(squares) / degrees_of_freedom(x, dims, options)).to(x.dtype());
}

Tensor stddev(const Tensor& x) { return stddev(x, kAllDims); }

Tensor stddev(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  const Call call("stddev");
  LAMINA_WIDEN_HALVES(stddev, x, dims, options);
  if (count_along(x, dims) == 0) return var(x, dims, options);
  return linalg::vector_norm(deviations(x, dims), 2, dims, options.keepdim) /
         std::sqrt(degrees_of_freedom(x, dims, options));
}

Tensor logsumexp(const Tensor& x) { return logsumexp(x, kAllDims); }

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call("logsumexp");
  LAMINA_WIDEN_HALVES(logsumexp, x, dims, keepdim);
  const Tensor values = floating(x);
  if (count_along(x, dims) == 0) return sum(values, dims, keepdim) - INFINITY;
  const Dims resolved = resolve_dims(dims, x.dim());
  const Tensor lines = as_lines(values, resolved);
  return reshape(apply_primitive(LogSumExp{lines.dim() - 1}, lines), reduced_shape(x.shape(), resolved, keepdim));
}

Tensor count_nonzero(const Tensor& x) { return count_nonzero(x, kAllDims); }

Tensor count_nonzero(const Tensor& x, const Dims& dims) {
  const Call call("count_nonzero");
  return sum(x.to(kBool), dims);
}

Tensor amax(const Tensor& x) { return amax(x, kAllDims); }
Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) {
  return extremum("amax", Binary::kMaximum, x, dims, keepdim);
}
Tensor amin(const Tensor& x) { return amin(x, kAllDims); }
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) {
  return extremum("amin", Binary::kMinimum, x, dims, keepdim);
}

Tensor all(const Tensor& x) { return all(x, kAllDims); }

Tensor all(const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call("all");
  return count_along(x, dims) == 0 ? sum(x.to(kBool), dims, keepdim) <= 0 : amin(x.to(kBool), dims, keepdim);
}

Tensor any(const Tensor& x) { return any(x, kAllDims); }

Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
  const Call call("any");
  return count_along(x, dims) == 0 ? sum(x.to(kBool), dims, keepdim) > 0 : amax(x.to(kBool), dims, keepdim);
}

Tensor argmax(const Tensor& x) { return argmax(x, std::nullopt); }
Tensor argmax(const Tensor& x, std::optional<Dim> dim, bool keepdim) {
  return arg_extremum("argmax", true, x, dim, keepdim);
}
Tensor argmin(const Tensor& x) { return argmin(x, std::nullopt); }
Tensor argmin(const Tensor& x, std::optional<Dim> dim, bool keepdim) {
  return arg_extremum("argmin", false, x, dim, keepdim);
}

Tensor internal::deviations(const Tensor& x, const Dims& dims) {
  // Any constant can be taken off first, and one near the mean leaves small numbers whose own mean is accurate.
  const Tensor shifted = x - mean(detach(x), dims, /*keepdim=*/true);
  return shifted - mean(shifted, dims, /*keepdim=*/true);
}

Tensor internal::sum_to(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const int added = x.dim() - rank_of(shape);
  Dims dims = dim_range(0, added);
  for (int dim = added; dim < x.dim(); ++dim) {
    if (x.shape()[dim] != shape[dim - added]) dims.push_back(dim);
  }
  return reshape(apply_primitive(Sum{std::move(dims), /*keepdim=*/added == 0}, std::move(x)), shape);
}

}  // namespace lamina
