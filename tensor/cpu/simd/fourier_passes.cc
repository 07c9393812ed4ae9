#include <lamina/tensor/cpu/simd/fourier_passes.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/fourier_passes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <lamina/tensor/cpu/simd/vectors-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

template <class D>
struct Lanes {
  hn::Vec<D> real, imag;

  HWY_INLINE Lanes operator+(const Lanes& b) const { return {hn::Add(real, b.real), hn::Add(imag, b.imag)}; }
  HWY_INLINE Lanes operator-(const Lanes& b) const { return {hn::Sub(real, b.real), hn::Sub(imag, b.imag)}; }
  HWY_INLINE Lanes plus_i_times(const Lanes& b) const { return {hn::Sub(real, b.imag), hn::Add(imag, b.real)}; }
  HWY_INLINE Lanes minus_i_times(const Lanes& b) const { return {hn::Add(real, b.imag), hn::Sub(imag, b.real)}; }
  HWY_INLINE Lanes plus(hn::TFromD<D> weight, const Lanes& b) const {
    const auto w = hn::Set(D(), weight);
    return {hn::MulAdd(w, b.real, real), hn::MulAdd(w, b.imag, imag)};
  }
  HWY_INLINE Lanes times(const hn::TFromD<D>* pair) const {
    const auto c = hn::Set(D(), pair[0]);
    const auto s = hn::Set(D(), pair[1]);
    return {hn::NegMulAdd(imag, s, hn::Mul(real, c)), hn::MulAdd(real, s, hn::Mul(imag, c))};
  }
};

/// One transform of length `kRadix` in each lane, whose results are multiplied by their twiddles.
template <int kRadix, class D, class T>
HWY_INLINE void butterfly(const T* roots, const T* twiddles, Planes<T> from, int64_t from_step, Planes<T> to,
                          int64_t to_step) {
  Lanes<D> x[kRadix];
#pragma GCC unroll 16
  for (int j = 0; j < kRadix; ++j)
    x[j] = {hn::LoadU(D(), from.real + j * from_step), hn::LoadU(D(), from.imag + j * from_step)};
  Lanes<D> y[kRadix];
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (kRadix == 4) {
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = (x[0] - x[2]).minus_i_times(x[1] - x[3]);
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = (x[0] - x[2]).plus_i_times(x[1] - x[3]);
  } else {
    y[0] = x[0];
#pragma GCC unroll 8
    for (int k = 1; 2 * k < kRadix; ++k) {
      y[0] = y[0] + (x[k] + x[kRadix - k]);
      Lanes<D> even = x[0];
      Lanes<D> odd = {hn::Zero(D()), hn::Zero(D())};
#pragma GCC unroll 8
      for (int j = 1; 2 * j < kRadix; ++j) {
        even = even.plus(roots[2 * (j * k % kRadix)], x[j] + x[kRadix - j]);
        odd = odd.plus(roots[2 * (j * k % kRadix) + 1], x[j] - x[kRadix - j]);
      }
      y[k] = even.plus_i_times(odd);
      y[kRadix - k] = even.minus_i_times(odd);
    }
  }
#pragma GCC unroll 16
  for (int k = 0; k < kRadix; ++k) {
    const Lanes<D> turned = k == 0 ? y[0] : y[k].times(twiddles + 2 * (k - 1));
    hn::StoreU(turned.real, D(), to.real + k * to_step);
    hn::StoreU(turned.imag, D(), to.imag + k * to_step);
  }
}

template <int kRadix, class T>
void pass_of_radix(FourierPass<T> pass, Planes<T> from, Planes<T> to) {
  const int64_t from_step = pass.run * pass.groups;
  for (int64_t group = 0; group < pass.groups; ++group) {
    const T* twiddles = pass.factors + 2 * (kRadix + group * (kRadix - 1));
    const int64_t in = group * pass.run;
    const int64_t out = in * kRadix;
    int64_t i = 0;
    for (; i + kLanes<T> <= pass.run; i += kLanes<T>)
      butterfly<kRadix, Tag<T>, T>(pass.factors, twiddles, {from.real + in + i, from.imag + in + i}, from_step,
                                   {to.real + out + i, to.imag + out + i}, pass.run);
    for (; i < pass.run; ++i)
      butterfly<kRadix, hn::CappedTag<T, 1>, T>(pass.factors, twiddles, {from.real + in + i, from.imag + in + i},
                                                from_step, {to.real + out + i, to.imag + out + i}, pass.run);
  }
}

template <class T>
void any_pass(const FourierPass<T>& pass, Planes<T> from, Planes<T> to) {
  switch (pass.radix) {
    case 2: return pass_of_radix<2>(pass, from, to);
    case 3: return pass_of_radix<3>(pass, from, to);
    case 4: return pass_of_radix<4>(pass, from, to);
    case 5: return pass_of_radix<5>(pass, from, to);
    case 7: return pass_of_radix<7>(pass, from, to);
    case 11: return pass_of_radix<11>(pass, from, to);
    default: return pass_of_radix<13>(pass, from, to);
  }
}

void float_pass(const FourierPass<float>& pass, Planes<float> from, Planes<float> to) { any_pass(pass, from, to); }
void double_pass(const FourierPass<double>& pass, Planes<double> from, Planes<double> to) { any_pass(pass, from, to); }

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(float_pass);
HWY_EXPORT(double_pass);

void run_pass(const FourierPass<float>& pass, Planes<float> from, Planes<float> to) {
  HWY_DYNAMIC_DISPATCH(float_pass)(pass, from, to);
}
void run_pass(const FourierPass<double>& pass, Planes<double> from, Planes<double> to) {
  HWY_DYNAMIC_DISPATCH(double_pass)(pass, from, to);
}

}  // namespace lamina::internal::backend
#endif
