// Helpers for kernels written with Highway. Like its own -inl.h headers, this is compiled once for each target.
#if defined(LAMINA_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_VECTORS_INL_H
#undef LAMINA_VECTORS_INL_H
#else
#define LAMINA_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Tag<T>()));

/// The first `count` lanes from memory, and zeros. Nothing beyond them is read.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, int64_t count) {
#if HWY_TARGET <= HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), from);
#else
  HWY_ALIGN T buffer[kLanes<T>] = {};
  for (int64_t i = 0; i < count && i < kLanes<T>; ++i) buffer[i] = from[i];
  return hn::Load(Tag<T>(), buffer);
#endif
}

/// Stores the first `count` lanes. Nothing beyond them is touched.
template <class T>
HWY_INLINE void store_first(Vec<T> v, T* to, int64_t count) {
#if HWY_TARGET <= HWY_AVX2
  hn::BlendedStore(v, hn::FirstN(Tag<T>(), count), Tag<T>(), to);
#else
  HWY_ALIGN T buffer[kLanes<T>];
  hn::Store(v, Tag<T>(), buffer);
  for (int64_t i = 0; i < count && i < kLanes<T>; ++i) to[i] = buffer[i];
#endif
}

template <class T>
HWY_INLINE T sum_of_lanes(Vec<T> v) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
}

}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
