// The kernels behind normalisation layers, and the derivative that they share in form with softmax.
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/lines.h>

#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/standardize.cc"
#include <hwy/foreach_target.h>
// This needs the one above.
#include <lamina/tensor/cpu/simd/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T mean_of(const T* x, int64_t size) {
  return static_cast<T>(row_sum<T>(size, [&](int64_t i) HWY_ATTR { return load_padded(x, i, size); }) / size);
}

/// For a row whose squares leave the range of `T`, or whose spread is below the rounding error of its sum. Gives the
/// scale.
template <class T>
HWY_NOINLINE T standardize_in_wider_type(T* y, const T* x, int64_t size, double eps) {
  using Wide = std::conditional_t<std::same_as<T, float>, double, long double>;
  const Wide origin = size > 0 ? x[0] : 0;
  Wide mean = 0;
  for (int64_t i = 0; i < size; ++i) mean += x[i] - origin;
  mean /= size;
  Wide squares = 0;
  for (int64_t i = 0; i < size; ++i) squares += (x[i] - origin - mean) * (x[i] - origin - mean);
  const Wide scale = 1 / std::sqrt(squares / size + eps);
  for (int64_t i = 0; i < size; ++i) y[i] = static_cast<T>((x[i] - origin - mean) * scale);
  return static_cast<T>(scale);
}

/// Each row is (scale, result, input). The mean is taken off first, since the mean square would lose a small variance.
/// What then remains of the mean is its rounding error, which is taken off too.
template <class T>
void standardize_group(const LineGroup<T>& rows, int64_t size, double eps) {
  constexpr T kSmallestSafe = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  const Tag<T> d;
  const double share = 1.0 / size;
  std::array<T, kLinesAtOnce> means;
  std::array<T, kLinesAtOnce> errors;
  std::array<T, kLinesAtOnce> variances;
  for (int r = 0; r < rows.count; ++r) means[r] = mean_of(rows.firsts[r][2], size);
  for (int r = 0; r < rows.count; ++r) {
    const Vec<T> mean = hn::Set(d, means[r]);
    const auto centred = [&](int64_t i)
                             HWY_ATTR { return hn::Sub(load_padded(rows.firsts[r][2], i, size, mean), mean); };
    const double error = row_sum<T>(size, centred) * share;
    const double squares = row_sum<T>(size, [&](int64_t i) HWY_ATTR { return hn::Mul(centred(i), centred(i)); });
    errors[r] = static_cast<T>(error);
    variances[r] = static_cast<T>(squares * share - error * error);
  }
  for (int r = 0; r < rows.count; ++r) {
    const auto [scale, y, x] = rows.firsts[r];
    const auto padded_variance = static_cast<T>(variances[r] + eps);
    const bool in_range = padded_variance >= kSmallestSafe && std::isfinite(padded_variance);
    if (HWY_UNLIKELY(!in_range || errors[r] * errors[r] > variances[r])) {
      *scale = standardize_in_wider_type(y, x, size, eps);
      continue;
    }
    *scale = 1 / std::sqrt(padded_variance);
    const Vec<T> mean = hn::Set(d, means[r]);
    const Vec<T> error = hn::Set(d, errors[r]);
    const Vec<T> factor = hn::Set(d, *scale);
    for (int64_t i = 0; i < size; i += kLanes<T>)
      store_clipped(hn::Mul(hn::Sub(hn::Sub(load_padded(x, i, size), mean), error), factor), y, i, size);
  }
}

/// Each row is (result, t, y). Where one y is near 1, the average of t that y weights rounds to that element's t. So
/// what remains of the average is taken off too.
template <class T>
void softmax_slope_group(const LineGroup<T>& rows, int64_t size) {
  const Tag<T> d;
  const auto average_from = [&](int r, T origin) HWY_ATTR {
    return static_cast<T>(row_sum<T>(size, [&](int64_t i) HWY_ATTR {
      return hn::Mul(hn::Sub(load_padded(rows.firsts[r][1], i, size), hn::Set(d, origin)),
                     load_padded(rows.firsts[r][2], i, size));
    }));
  };
  std::array<T, kLinesAtOnce> averages;
  std::array<T, kLinesAtOnce> errors;
  for (int r = 0; r < rows.count; ++r) averages[r] = average_from(r, 0);
  for (int r = 0; r < rows.count; ++r) errors[r] = std::isfinite(averages[r]) ? average_from(r, averages[r]) : 0;
  for (int r = 0; r < rows.count; ++r) {
    const auto [out, t, y] = rows.firsts[r];
    const Vec<T> average = hn::Set(d, averages[r]);
    const Vec<T> error = hn::Set(d, errors[r]);
    for (int64_t i = 0; i < size; i += kLanes<T>) {
      const Vec<T> centred = hn::Sub(hn::Sub(load_padded(t, i, size), average), error);
      store_clipped(hn::Mul(centred, load_padded(y, i, size)), out, i, size);
    }
  }
}

/// Each row is (result, t, y).
template <class T>
void standardize_slope_group(const LineGroup<T>& rows, int64_t size) {
  const Tag<T> d;
  std::array<T, kLinesAtOnce> products;
  std::array<T, kLinesAtOnce> means;
  for (int r = 0; r < rows.count; ++r) {
    const T* t = rows.firsts[r][1];
    const T* y = rows.firsts[r][2];
    const double product =
        row_sum<T>(size, [&](int64_t i) HWY_ATTR { return hn::Mul(load_padded(t, i, size), load_padded(y, i, size)); });
    products[r] = static_cast<T>(product / size);
    means[r] = mean_of(t, size);
  }
  for (int r = 0; r < rows.count; ++r) {
    const auto [out, t, y] = rows.firsts[r];
    const Vec<T> along = hn::Set(d, products[r]);
    const Vec<T> mean = hn::Set(d, means[r]);
    for (int64_t i = 0; i < size; i += kLanes<T>) {
      const Vec<T> centred = hn::Sub(load_padded(t, i, size), mean);
      store_clipped(hn::NegMulAdd(load_padded(y, i, size), along, centred), out, i, size);
    }
  }
}

void standardize_rows(const Tensor& out, const Tensor& scales, const Tensor& x, const Standardize& p) {
  const int64_t size = x.size(p.dim);
  with_float_type(x.dtype(), [&]<class T> {
    for_each_line_group<T>(scales, out, x, p.dim, 4,
                           [&](const LineGroup<T>& rows) { standardize_group(rows, size, p.eps); });
  });
}

void slope_rows(const Tensor& out, const Tensor& t, const Tensor& y, const RowSlope& p) {
  const int64_t size = t.size(p.dim);
  with_float_type(t.dtype(), [&]<class T> {
    for_each_line_group<T>(out, t, y, p.dim, 4, [&](const LineGroup<T>& rows) {
      p.softmax ? softmax_slope_group(rows, size) : standardize_slope_group(rows, size);
    });
  });
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(standardize_rows);
HWY_EXPORT(slope_rows);

TensorList kernel(const Standardize& p, std::span<Tensor> operands, ResultTypes&& results) {
  auto [out, x] = with_adjacent_lines(std::move(operands[0]), p.dim);
  Tensor scales = uninitialized(results[1].shape, results[1].dtype);
  HWY_DYNAMIC_DISPATCH(standardize_rows)(out, scales, x, p);
  return {std::move(out), std::move(scales)};
}

TensorList kernel(const RowSlope& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  auto [out, t] = with_adjacent_lines(std::move(operands[0]), p.dim);
  const Tensor y =
      dense(operands[1]).strides()[p.dim] == 1 ? operands[1] : with_adjacent_lines(operands[1], p.dim).second;
  HWY_DYNAMIC_DISPATCH(slope_rows)(out, t, y, p);
  return std::move(out);
}

}  // namespace lamina::internal::backend
#endif
