// The kernels behind normalisation layers, and the derivative that they share in form with softmax.
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/lines.h>

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/standardize.cc"
#include <hwy/foreach_target.h>
// This needs the one above.
#include <lamina/tensor/cpu/simd/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T mean_of(const T* x, int64_t size) {
  return static_cast<T>(row_sum<T>(size, [&](int64_t i) HWY_ATTR { return load_padded(x, i, size); }) / size);
}

/// Each row is (scale, result, input). The mean is taken off first, since the mean square would lose a small variance.
template <class T>
void standardize_group(const LineGroup<T>& rows, int64_t size, double eps) {
  const Tag<T> d;
  std::array<T, kLinesAtOnce> means;
  for (int r = 0; r < rows.count; ++r) means[r] = mean_of(rows.firsts[r][2], size);
  for (int r = 0; r < rows.count; ++r) {
    const Vec<T> mean = hn::Set(d, means[r]);
    const double squares = row_sum<T>(size, [&](int64_t i) HWY_ATTR {
      const Vec<T> centred = hn::Sub(load_padded(rows.firsts[r][2], i, size, mean), mean);
      return hn::Mul(centred, centred);
    });
    *rows.firsts[r][0] = 1 / std::sqrt(static_cast<T>(squares / size + eps));
  }
  for (int r = 0; r < rows.count; ++r) {
    const auto [scale, y, x] = rows.firsts[r];
    const Vec<T> factor = hn::Set(d, *scale);
    for (int64_t i = 0; i < size; i += kLanes<T>)
      store_clipped(hn::Mul(hn::Sub(load_padded(x, i, size), hn::Set(d, means[r])), factor), y, i, size);
  }
}

/// Each row is (result, t, y).
template <class T>
void slope_group(const LineGroup<T>& rows, int64_t size, bool softmax) {
  const Tag<T> d;
  std::array<T, kLinesAtOnce> products;
  std::array<T, kLinesAtOnce> offsets;
  for (int r = 0; r < rows.count; ++r) {
    const T* t = rows.firsts[r][1];
    const T* y = rows.firsts[r][2];
    const double product =
        row_sum<T>(size, [&](int64_t i) HWY_ATTR { return hn::Mul(load_padded(t, i, size), load_padded(y, i, size)); });
    products[r] = static_cast<T>(softmax ? product : product / size);
    offsets[r] = softmax ? products[r] : mean_of(t, size);
  }
  for (int r = 0; r < rows.count; ++r) {
    const auto [out, t, y] = rows.firsts[r];
    const Vec<T> along = hn::Set(d, products[r]);
    const Vec<T> offset = hn::Set(d, offsets[r]);
    for (int64_t i = 0; i < size; i += kLanes<T>) {
      const Vec<T> shifted = hn::Sub(load_padded(t, i, size), offset);
      const Vec<T> value = load_padded(y, i, size);
      store_clipped(softmax ? hn::Mul(shifted, value) : hn::NegMulAdd(value, along, shifted), out, i, size);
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
    for_each_line_group<T>(out, t, y, p.dim, 4, [&](const LineGroup<T>& rows) { slope_group(rows, size, p.softmax); });
  });
}

}  // namespace
}  // namespace lamina::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::cpu {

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

}  // namespace lamina::internal::cpu
#endif
