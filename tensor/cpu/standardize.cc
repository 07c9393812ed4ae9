// The kernels behind normalisation layers, and the derivative that they share in form with softmax.
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/lines.h>

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/standardize.cc"
#include <hwy/foreach_target.h>
// This needs the one above.
#include <lamina/tensor/cpu/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::cpu::HWY_NAMESPACE {
namespace {

template <class T>
Vec<T> mean_of(const T* x, int64_t size) {
  return hn::Set(Tag<T>(), row_sum<T>(size, [&](int64_t i) HWY_ATTR { return load_padded(x, i, size); }) / size);
}

/// Returns the factor that it applied. The mean is taken off first, since the mean square would lose a small variance.
template <class T>
T standardize_row(T* y, const T* x, int64_t size, double eps) {
  const Vec<T> mean = mean_of(x, size);
  const double squares = row_sum<T>(size, [&](int64_t i) HWY_ATTR {
    const Vec<T> centred = hn::Sub(load_padded(x, i, size, mean), mean);
    return hn::Mul(centred, centred);
  });
  const T scale = 1 / std::sqrt(static_cast<T>(squares / size + eps));
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    store_clipped(hn::Mul(hn::Sub(load_padded(x, i, size), mean), hn::Set(Tag<T>(), scale)), y, i, size);
  }
  return scale;
}

template <class T>
void slope_row(T* out, const T* t, const T* y, int64_t size, bool softmax) {
  const double product =
      row_sum<T>(size, [&](int64_t i) HWY_ATTR { return hn::Mul(load_padded(t, i, size), load_padded(y, i, size)); });
  const Vec<T> along = hn::Set(Tag<T>(), softmax ? product : product / size);
  const Vec<T> offset = softmax ? along : mean_of(t, size);
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    const Vec<T> shifted = hn::Sub(load_padded(t, i, size), offset);
    const Vec<T> value = load_padded(y, i, size);
    store_clipped(softmax ? hn::Mul(shifted, value) : hn::NegMulAdd(value, along, shifted), out, i, size);
  }
}

void standardize_rows(const Tensor& out, const Tensor& scales, const Tensor& x, const Standardize& p) {
  with_float_type(x.dtype(), [&]<class T> {
    for_each_line<T, T, T>(scales, out, x, p.dim, 4, [&](Line<T> scale, Line<const T> y, Line<const T> row) {
      scale[0] = standardize_row(const_cast<T*>(y.first), row.first, row.size, p.eps);
    });
  });
}

void slope_rows(const Tensor& out, const Tensor& t, const Tensor& y, const RowSlope& p) {
  with_float_type(t.dtype(), [&]<class T> {
    for_each_line<T, T, T>(out, t, y, p.dim, 4, [&](Line<T> result, Line<const T> tangent, Line<const T> value) {
      slope_row(result.first, tangent.first, value.first, result.size, p.softmax);
    });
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
