// Helpers for kernels that work along rows of adjacent elements. This is compiled once for each Highway target.
#if defined(LAMINA_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_ROWS_INL_H
#undef LAMINA_ROWS_INL_H
#else
#define LAMINA_ROWS_INL_H
#endif

#include <lamina/tensor/cpu/simd/vectors-inl.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {

/// The vector at `x + i`, with `padding` past the end of the row.
template <class T>
HWY_INLINE Vec<T> load_padded(const T* x, int64_t i, int64_t size, Vec<T> padding = hn::Zero(Tag<T>())) {
  if (i + kLanes<T> <= size) return hn::LoadU(Tag<T>(), x + i);
  return hn::IfThenElse(hn::FirstN(Tag<T>(), size - i), load_first(x + i, size - i), padding);
}

template <class T>
HWY_INLINE void store_clipped(Vec<T> v, T* y, int64_t i, int64_t size) {
  if (i + kLanes<T> <= size) return hn::StoreU(v, Tag<T>(), y + i);
  store_first(v, y + i, size - i);
}

/// The sum of the vectors `term(i)` along a row. Blocks are totalled in double, so that long rows stay accurate.
template <class T, class Term>
HWY_INLINE double row_sum(int64_t size, const Term& term) {
  constexpr int64_t kBlock = 64 * kLanes<T>;
  double total = 0;
  for (int64_t block = 0; block < size; block += kBlock) {
    Vec<T> sum = hn::Zero(Tag<T>());
    for (int64_t i = block; i < std::min(size, block + kBlock); i += kLanes<T>) sum = hn::Add(sum, term(i));
    total += sum_of_lanes<T>(sum);
  }
  return total;
}

}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
