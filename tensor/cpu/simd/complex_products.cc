// A vector holds complex numbers as they lie in memory. Its products with the real and the imaginary parts of the other
// factors are summed apart, and put together once.

#include <lamina/tensor/cpu/simd/complex_products.h>

#include <algorithm>
#include <complex>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/complex_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <lamina/tensor/cpu/simd/vectors-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

GemmKernel find_complex_gemm(const Gemm& /*g*/, DType /*dtype*/) { return nullptr; }
int64_t multiply_pairs(DType /*dtype*/, const void* /*a*/, const void* /*b*/, void* /*out*/, int64_t /*count*/) {
  return 0;
}

#else

/// `by_real` plus i times `by_imag`.
template <class D, class V>
HWY_INLINE V combined(D d, V by_real, V by_imag) {
  return hn::MulAdd(hn::Reverse2(d, by_imag), hn::OddEven(hn::Set(d, 1), hn::Set(d, -1)), by_real);
}

template <class T>
HWY_INLINE T* parts_at(const MatrixView& matrix, int64_t row, int64_t column) {
  return reinterpret_cast<T*>(matrix.at<std::complex<T> >(row, column));
}

template <int kRows, int kVectors, class D>
HWY_INLINE void complex_tile(D d, const Gemm& g, int64_t row, int64_t column) {
  using T = hn::TFromD<D>;
  hn::Vec<D> sums[kRows][kVectors][2];
#pragma GCC unroll 8
  for (int i = 0; i < kRows * kVectors * 2; ++i) sums[i / 2 / kVectors][i / 2 % kVectors][i % 2] = hn::Zero(d);
  for (int64_t k = 0; k < g.k; ++k) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows * kVectors * 2; ++i) {
      hn::Vec<D>& sum = sums[i / 2 / kVectors][i / 2 % kVectors][i % 2];
      sum = hn::MulAdd(hn::Set(d, parts_at<T>(g.a, row + i / 2 / kVectors, k)[i % 2]),
                       hn::LoadU(d, parts_at<T>(g.b, k, 0) + 2 * column + i / 2 % kVectors * hn::Lanes(d)), sum);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows * kVectors; ++i) {
    const hn::Vec<D>* sum = sums[i / kVectors][i % kVectors];
    hn::StoreU(combined(d, sum[0], sum[1]), d,
               parts_at<T>(g.c, row + i / kVectors, 0) + 2 * column + i % kVectors * hn::Lanes(d));
  }
}

/// The columns from `column` on, by ever narrower tiles.
template <int kVectors, class D>
void complex_columns(D d, const Gemm& given, int64_t column) {
  const Gemm g = given;  // A copy, which no store can change.
  constexpr int64_t kWidth = kVectors * hn::MaxLanes(D()) / 2;
  for (; column + kWidth <= g.n; column += kWidth) {
    for (int64_t row = 0; row + 2 <= g.m; row += 2) complex_tile<2, kVectors>(d, g, row, column);
    if (g.m % 2 == 1) complex_tile<1, kVectors>(d, g, g.m - 1, column);
  }
  if (column == g.n) return;
  if constexpr (kVectors > 1) {
    complex_columns<1>(d, g, column);
  } else if constexpr (kWidth > 1) {
    complex_columns<1>(hn::Half<D>(), g, column);
  }
}

template <class T>
void complex_tiles(const Gemm& g) {
  complex_columns<2>(hn::ScalableTag<T>(), g, 0);
}

/// For a few long sums. Blocks of each are added up in double, so that it does not drift.
template <class T>
void complex_dots(const Gemm& g) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t whole = 2 * g.k / kLanes * kLanes;
  const auto signs = hn::OddEven(hn::Set(d, -1), hn::Set(d, 1));
  for (int64_t pair = 0; pair < g.m * g.n; ++pair) {
    const T* a = parts_at<T>(g.a, pair / g.n, 0);
    const T* b = parts_at<T>(g.b, 0, pair % g.n);
    double real = 0;
    double imag = 0;
    for (int64_t first = 0; first < whole; first += 64 * kLanes) {
      auto straight = hn::Zero(d);
      auto crossed = hn::Zero(d);
      for (int64_t i = first; i < std::min(whole, first + 64 * kLanes); i += kLanes) {
        straight = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), straight);
        crossed = hn::MulAdd(hn::LoadU(d, a + i), hn::Reverse2(d, hn::LoadU(d, b + i)), crossed);
      }
      real += hn::GetLane(hn::SumOfLanes(d, hn::Mul(straight, signs)));
      imag += hn::GetLane(hn::SumOfLanes(d, crossed));
    }
    for (int64_t i = whole; i < 2 * g.k; i += 2) {
      real += a[i] * b[i] - a[i + 1] * b[i + 1];
      imag += a[i] * b[i + 1] + a[i + 1] * b[i];
    }
    *g.c.at<std::complex<T> >(pair / g.n, pair % g.n) = {static_cast<T>(real), static_cast<T>(imag)};
  }
}

GemmKernel find_complex_gemm(const Gemm& g, DType dtype) {
  const bool is_single = dtype == kComplex64;
  if (g.m * g.n <= 16 && g.k >= 16 && g.a.column_stride == 1 && g.b.row_stride == 1)
    return is_single ? complex_dots<float> : complex_dots<double>;
  if (g.k <= 48 && (g.m <= 48 || g.n <= 8) && g.b.column_stride == 1)
    return is_single ? complex_tiles<float> : complex_tiles<double>;
  return nullptr;
}

template <class T>
int64_t multiply_parts(const T* a, const T* b, T* out, int64_t count) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  int64_t i = 0;
  for (; i + kLanes <= 2 * count; i += kLanes) {
    const auto x = hn::LoadU(d, a + i);
    const auto y = hn::LoadU(d, b + i);
    hn::StoreU(combined(d, hn::Mul(x, hn::DupEven(y)), hn::Mul(x, hn::DupOdd(y))), d, out + i);
  }
  return i / 2;
}

int64_t multiply_pairs(DType dtype, const void* a, const void* b, void* out, int64_t count) {
  if (dtype == kComplex64)
    return multiply_parts(static_cast<const float*>(a), static_cast<const float*>(b), static_cast<float*>(out), count);
  return multiply_parts(static_cast<const double*>(a), static_cast<const double*>(b), static_cast<double*>(out), count);
}

#endif

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(find_complex_gemm);
HWY_EXPORT(multiply_pairs);

GemmKernel thin_complex_gemm_kernel(const Gemm& gemm, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_complex_gemm)(gemm, dtype);
}

int64_t multiply_complex_vectors(DType dtype, const void* a, const void* b, void* out, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(multiply_pairs)(dtype, a, b, out, count);
}

}  // namespace lamina::internal::backend
#endif
