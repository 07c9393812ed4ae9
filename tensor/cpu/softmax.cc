#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/lines.h>

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/softmax.cc"
#include <hwy/foreach_target.h>
// Each of these needs the one above.
#include <hwy/contrib/math/math-inl.h>
#include <lamina/tensor/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::cpu::HWY_NAMESPACE {
namespace {

/// The vector at `x + i`, with `padding` past the end of the row.
template <class T>
HWY_INLINE Vec<T> load_padded(const T* x, int64_t i, int64_t size, Vec<T> padding) {
  if (i + kLanes<T> <= size) return hn::LoadU(Tag<T>(), x + i);
  return hn::IfThenElse(hn::FirstN(Tag<T>(), size - i), load_first(x + i, size - i), padding);
}

template <class T>
HWY_INLINE void store_clipped(Vec<T> v, T* y, int64_t i, int64_t size) {
  if (i + kLanes<T> <= size) return hn::StoreU(v, Tag<T>(), y + i);
  store_first(v, y + i, size - i);
}

template <class T>
void softmax_row(T* y, const T* x, int64_t size, bool log) {
  const Tag<T> d;
  const Vec<T> lowest = hn::Set(d, -std::numeric_limits<T>::infinity());
  Vec<T> largest = lowest;
  for (int64_t i = 0; i < size; i += kLanes<T>) largest = hn::Max(largest, load_padded(x, i, size, lowest));
  largest = hn::MaxOfLanes(d, largest);

  // Blocks are totalled in double, so that long rows stay accurate.
  constexpr int64_t kBlock = 64 * kLanes<T>;
  double total = 0;
  for (int64_t block = 0; block < size; block += kBlock) {
    Vec<T> sum = hn::Zero(d);
    for (int64_t i = block; i < std::min(size, block + kBlock); i += kLanes<T>) {
      const Vec<T> shifted = hn::Sub(load_padded(x, i, size, lowest), largest);
      // Highway's Max and Exp both lose NaN, which has to reach the total.
      const Vec<T> weight = hn::IfThenElse(hn::IsNaN(shifted), shifted, hn::Exp(d, shifted));
      sum = hn::Add(sum, weight);
      if (!log) store_clipped(weight, y, i, size);
    }
    total += sum_of_lanes<T>(sum);
  }

  const Vec<T> correction = hn::Set(d, log ? std::log(static_cast<T>(total)) : static_cast<T>(1 / total));
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    const Vec<T> v = load_padded(log ? x : y, i, size, hn::Zero(d));
    store_clipped(log ? hn::Sub(hn::Sub(v, largest), correction) : hn::Mul(v, correction), y, i, size);
  }
}

void softmax_rows(const Tensor& out, const Tensor& x, const Softmax& p) {
  with_float_type(x.dtype(), [&]<class T> {
    for_each_line<T, T>(out, x, p.dim, 8,
                        [&](Line<T> y, Line<const T> row) { softmax_row(y.first, row.first, row.size, p.log); });
  });
}

}  // namespace
}  // namespace lamina::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::cpu {

HWY_EXPORT(softmax_rows);

TensorList kernel(const Softmax& p, std::span<Tensor> operands, ResultTypes /*results*/) {
  const Tensor& x = operands[0];
  Dims order = {p.dim};
  for (int dim = x.dim() - 1; dim >= 0; --dim) {
    if (dim != p.dim) order.push_back(dim);
  }
  Tensor out = uninitialized(x.shape(), packed_strides(x.shape(), order), x.dtype());
  const bool rows_are_adjacent = dense(x).strides()[p.dim] == 1;
  if (!rows_are_adjacent) copy_into(out, x);
  HWY_DYNAMIC_DISPATCH(softmax_rows)(out, rows_are_adjacent ? x : out, p);
  return out;
}

}  // namespace lamina::internal::cpu
#endif
