// Plain loops, which the compiler vectorises once for each of Highway's targets.
#include <lamina/tensor/cpu/simd/random_bits.h>
#include <lamina/tensor/cpu/threefry.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/random_bits.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

// All integers in the loop have 32 bits, since wider ones would halve the lanes, and AVX2 cannot convert them.
template <class T>
void uniform_loop(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, T* out) {
  const auto first_low = static_cast<uint32_t>(first_counter);
  const auto first_high = static_cast<uint32_t>(first_counter >> 32);
#pragma omp simd
  for (int32_t i = 0; i < count; ++i) {
    const uint32_t counter_low = first_low + step * static_cast<uint32_t>(i);
    const ThreefryWords bits = threefry_words(key, counter_low, first_high + (counter_low < first_low ? 1 : 0));
    const T leading = static_cast<T>(static_cast<int32_t>(bits.high >> 8)) * T{0x1p-24};
    const auto next_bits = static_cast<int32_t>((bits.high & 0xFF) << 21 | bits.low >> 11);
    out[i] = sizeof(T) == sizeof(float) ? leading : leading + static_cast<T>(next_bits) * T{0x1p-53};
  }
}

void uniform_floats(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, float* out) {
  uniform_loop(key, first_counter, step, count, out);
}

void uniform_doubles(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, double* out) {
  uniform_loop(key, first_counter, step, count, out);
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(uniform_floats);
HWY_EXPORT(uniform_doubles);

void draw_uniform(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, float* out) {
  HWY_DYNAMIC_DISPATCH(uniform_floats)(key, first_counter, step, count, out);
}

void draw_uniform(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, double* out) {
  HWY_DYNAMIC_DISPATCH(uniform_doubles)(key, first_counter, step, count, out);
}

}  // namespace lamina::internal::backend
#endif
