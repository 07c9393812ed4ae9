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
  HWY_INLINE Lanes times(hn::Vec<D> c, hn::Vec<D> s) const {
    return {hn::NegMulAdd(imag, s, hn::Mul(real, c)), hn::MulAdd(real, s, hn::Mul(imag, c))};
  }
};

/// One transform of length `kRadix` in each lane, of the elements from `first` on that are `step` apart.
template <int kRadix, class D, class T>
HWY_INLINE void butterfly(const T* roots, Planes<T> from, int64_t first, int64_t step, Lanes<D> (&y)[kRadix]) {
  Lanes<D> x[kRadix];
#pragma GCC unroll 16
  for (int j = 0; j < kRadix; ++j)
    x[j] = {hn::LoadU(D(), from.real + first + j * step), hn::LoadU(D(), from.imag + first + j * step)};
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
}

/// Does the signals from `begin` to `end` of every group, with a signal in each lane.
template <int kRadix, class D, class T>
void across_signals(FourierPass<T> pass, Planes<T> from, Planes<T> to, int64_t begin, int64_t end) {
  if (begin == end) return;
  for (int64_t group = 0; group < pass.groups; ++group) {
    const T* twiddles = pass.factors + 2 * kRadix + group;
    for (int64_t i = begin; i < end; i += hn::MaxLanes(D())) {
      Lanes<D> y[kRadix];
      butterfly(pass.factors, from, group * pass.run + i, pass.run * pass.groups, y);
#pragma GCC unroll 16
      for (int k = 0; k < kRadix; ++k) {
        if (k > 0) {
          const T* twiddle = twiddles + 2 * (k - 1) * pass.groups;
          y[k] = y[k].times(hn::Set(D(), twiddle[0]), hn::Set(D(), twiddle[pass.groups]));
        }
        hn::StoreU(y[k].real, D(), to.real + (group * kRadix + k) * pass.run + i);
        hn::StoreU(y[k].imag, D(), to.imag + (group * kRadix + k) * pass.run + i);
      }
    }
  }
}

/// The first pass over a single signal, with a group in each lane.
template <class T>
void across_groups(FourierPass<T> pass, Planes<T> from, Planes<T> to) {
  const Tag<T> d;
  for (int64_t group = 0; group < pass.groups; group += kLanes<T>) {
    Lanes<Tag<T>> y[4];
    butterfly(pass.factors, from, group, pass.groups, y);
#pragma GCC unroll 4
    for (int k = 1; k < 4; ++k) {
      const T* twiddles = pass.factors + 2 * (4 + (k - 1) * pass.groups) + group;
      y[k] = y[k].times(hn::LoadU(d, twiddles), hn::LoadU(d, twiddles + pass.groups));
    }
    hn::StoreInterleaved4(y[0].real, y[1].real, y[2].real, y[3].real, d, to.real + 4 * group);
    hn::StoreInterleaved4(y[0].imag, y[1].imag, y[2].imag, y[3].imag, d, to.imag + 4 * group);
  }
}

template <int kRadix, class T>
void pass_of_radix(const FourierPass<T>& pass, Planes<T> from, Planes<T> to) {
  int64_t done = pass.run / kLanes<T> * kLanes<T>;
  across_signals<kRadix, Tag<T>>(pass, from, to, 0, done);
  if constexpr (kRadix == 4 && kLanes<T> > 4) {
    const int64_t in_fours = pass.run / 4 * 4;
    across_signals<kRadix, hn::CappedTag<T, 4>>(pass, from, to, done, in_fours);
    done = in_fours;
  }
  if (kRadix == 4 && kLanes<T> > 1 && pass.run == 1 && pass.groups % kLanes<T> == 0)
    return across_groups(pass, from, to);
  across_signals<kRadix, hn::CappedTag<T, 1>>(pass, from, to, done, pass.run);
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
