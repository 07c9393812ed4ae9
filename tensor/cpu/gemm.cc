// Matrix products for the sizes and strides at which OpenBLAS is slow or unusable.
#include <lamina/tensor/cpu/gemm.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/gemm.cc"
#include <hwy/foreach_target.h>
// Each of these needs the one above.
#include <hwy/cache_control.h>
#include <lamina/tensor/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::cpu::HWY_NAMESPACE {
namespace {

// A tile of c is held in registers: 24 of AVX-512's 32, or 12 of the 16 that other targets have.
constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_MAX_BYTES == 64 ? 4 : 2;
// Rows of b in a panel, which has to stay in the L1 cache while a passes by.
constexpr int64_t kPanelDepth = 24576 / (kTileVectors * std::max(HWY_MAX_BYTES, 32));

/// The product of some columns of a and a panel of b, whose rows are padded to whole vectors.
template <class T>
struct PanelProduct {
  MatrixView a;
  const T* panel;
  int64_t panel_stride;
  MatrixView c;
  int64_t depth;
  int64_t width;
  bool accumulate;
};

template <class T, int kRows, int kVectors>
HWY_INLINE void multiply_tile(const PanelProduct<T>& p, int64_t first_row) {
  const Tag<T> d;
  Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  const T* a = p.a.template at<T>(first_row, 0);
  const T* b = p.panel;
  for (int64_t step = 0; step < p.depth; ++step, a += p.a.column_stride, b += p.panel_stride) {
    Vec<T> b_row[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) b_row[v] = hn::LoadU(d, b + v * kLanes<T>);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Vec<T> factor = hn::Set(d, a[row * p.a.row_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(factor, b_row[v], sums[row][v]);
    }
  }

  const int64_t last_width = p.width - (kVectors - 1) * kLanes<T>;
  const bool accumulate = p.accumulate;
  const int64_t c_stride = p.c.row_stride;
  T* c = p.c.template at<T>(first_row, 0);
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row, c += c_stride) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      T* to = c + v * kLanes<T>;
      if (v + 1 < kVectors || last_width == kLanes<T>) {
        hn::StoreU(accumulate ? hn::Add(sums[row][v], hn::LoadU(d, to)) : sums[row][v], d, to);
      } else {
        store_first(accumulate ? hn::Add(sums[row][v], load_first(to, last_width)) : sums[row][v], to, last_width);
      }
    }
  }
}

template <class T, int kVectors = kTileVectors>
void multiply_panel(const PanelProduct<T>& p, int64_t rows) {
  if constexpr (kVectors > 1) {
    if (p.width <= (kVectors - 1) * kLanes<T>) return multiply_panel<T, kVectors - 1>(p, rows);
  }
  int64_t row = 0;
  for (; row + kTileRows <= rows; row += kTileRows) multiply_tile<T, kTileRows, kVectors>(p, row);
  for (; row + 2 <= rows; row += 2) multiply_tile<T, 2, kVectors>(p, row);
  if (row < rows) multiply_tile<T, 1, kVectors>(p, row);
}

/// Copies a block of b to rows that are `stride` apart, padded with zeros.
template <class T>
void pack_panel(T* panel, int64_t stride, const MatrixView& b, int64_t depth, int64_t width) {
  const Tag<T> d;
  if (b.column_stride == 1) {
    for (int64_t row = 0; row < depth; ++row) {
      for (int64_t column = 0; column < width; column += kLanes<T>) {
        const T* from = b.at<T>(row, column);
        const Vec<T> v = column + kLanes<T> <= width ? hn::LoadU(d, from) : load_first(from, width - column);
        hn::Store(v, d, panel + row * stride + column);
      }
    }
    return;
  }
  if (width < stride) {
    for (int64_t row = 1; row <= depth; ++row) hn::Store(hn::Zero(d), d, panel + row * stride - kLanes<T>);
  }
  for (int64_t column = 0; column < width; ++column) {
    const T* from = b.at<T>(0, column);
#pragma GCC unroll 4
    for (int64_t row = 0; row < depth; ++row) panel[row * stride + column] = from[row * b.row_stride];
  }
}

template <class T>
void tiled_product(const Gemm& g) {
  constexpr int64_t kWidth = kTileVectors * kLanes<T>;
  // A block of a's rows stays in the L2 cache while the panels pass by.
  constexpr int64_t kBlockRows = 64 * kTileRows;
  HWY_ALIGN T panel[kPanelDepth * kWidth];
  const auto from = [](const MatrixView& x, int64_t row, int64_t column) {
    return MatrixView{reinterpret_cast<std::byte*>(x.at<T>(row, column)), x.row_stride, x.column_stride};
  };
  for (int64_t row = 0; row < g.m; row += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, g.m - row);
    for (int64_t step = 0; step < g.k; step += kPanelDepth) {
      for (int64_t column = 0; column < g.n; column += kWidth) {
        PanelProduct<T> p{.a = from(g.a, row, step),
                          .panel = g.b.at<T>(step, column),
                          .panel_stride = g.b.row_stride,
                          .c = from(g.c, row, column),
                          .depth = std::min(kPanelDepth, g.k - step),
                          .width = std::min(kWidth, g.n - column),
                          .accumulate = step > 0};
        // Packing also keeps rows that are far apart from evicting each other, which matters if they are reused.
        if (g.b.column_stride != 1 || p.width % kLanes<T> != 0 || (rows > 2 * kTileRows && g.b.row_stride > kWidth)) {
          p.panel = panel;
          p.panel_stride = (p.width + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
          pack_panel(panel, p.panel_stride, from(g.b, step, column), p.depth, p.width);
        }
        multiply_panel(p, rows);
      }
    }
  }
}

template <class T>
T dot(const T* a, const T* b, int64_t size) {
  const Tag<T> d;
  constexpr int64_t kBlock = 256 * kLanes<T>;
  double total = 0;
  for (int64_t i = 0; i < size;) {
    const int64_t end = std::min(size, i + kBlock);
    Vec<T> sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    while (i + 4 * kLanes<T> <= end) {
#pragma GCC unroll 4
      for (Vec<T>& sum : sums) {
        sum = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), sum);
        i += kLanes<T>;
      }
    }
    for (; i < end; i += kLanes<T>) {
      const int64_t count = std::min(kLanes<T>, end - i);
      sums[0] = hn::MulAdd(load_first(a + i, count), load_first(b + i, count), sums[0]);
    }
    total += sum_of_lanes<T>(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  }
  return static_cast<T>(total);
}

/// For a thin c, where both operands run along k and transposing one would cost more than the product.
template <class T>
void dot_products(const Gemm& g) {
  const bool rows_outside = g.m > g.n;
  for (int64_t outer = 0; outer < std::max(g.m, g.n); ++outer) {
    for (int64_t inner = 0; inner < std::min(g.m, g.n); ++inner) {
      const int64_t row = rows_outside ? outer : inner;
      const int64_t column = rows_outside ? inner : outer;
      *g.c.at<T>(row, column) = dot(g.a.at<T>(row, 0), g.b.at<T>(0, column), g.k);
    }
  }
}

/// For k = 1, as in a linear layer's per-sample gradients. Writing c is all the work, so it is written once, in order.
template <class T>
void outer_product(const Gemm& g) {
  const Tag<T> d;
  // Copied, since the compiler has to assume that a vector store could change them.
  const auto [m, n, k, a, b_view, c_view, result_bytes] = g;
  const T* b = b_view.template at<T>(0, 0);
  const int64_t whole = n / kLanes<T> * kLanes<T>;
  const Vec<T> b_tail = load_first(b + whole, n - whole);
  const bool beyond_l2 = result_bytes > (4 << 20);
  for (int64_t row = 0; row < m; ++row) {
    const Vec<T> factor = hn::Set(d, *a.template at<T>(row, 0));
    T* c = c_view.template at<T>(row, 0);
    for (int64_t i = 0; i < whole; i += kLanes<T>) {
      if (beyond_l2) __builtin_prefetch(c + i + 1024, 1);
      hn::StoreU(hn::Mul(factor, hn::LoadU(d, b + i)), d, c + i);
    }
    if (whole < n) store_first(hn::Mul(factor, b_tail), c + whole, n - whole);
  }
}

/// The same with stores that bypass the caches, and so do not first read what they overwrite. They need alignment.
template <class T>
void streamed_outer_product(const Gemm& g) {
  const Tag<T> d;
  const T* b = g.b.at<T>(0, 0);
  const int64_t n = g.n;
  for (int64_t row = 0; row < g.m; ++row) {
    const T factor = *g.a.at<T>(row, 0);
    T* c = g.c.at<T>(row, 0);
    int64_t i = 0;
    for (; i < n && reinterpret_cast<uintptr_t>(c + i) % sizeof(Vec<T>) != 0; ++i) c[i] = factor * b[i];
    for (; i + kLanes<T> <= n; i += kLanes<T>) hn::Stream(hn::Mul(hn::Set(d, factor), hn::LoadU(d, b + i)), d, c + i);
    for (; i < n; ++i) c[i] = factor * b[i];
  }
  hwy::FlushStream();
}

/// Streaming pays once a result outgrows the caches, if rows are long or whole cache lines, but not on Skylake servers:
/// there it writes 11 GB/s, against 17 for ordinary stores with prefetching.
bool should_stream(const Gemm& g, DType dtype) {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") || __builtin_cpu_is("cooperlake"))
    return false;
#endif
  const int64_t row_bytes = g.n * static_cast<int64_t>(element_size(dtype));
  return kLanes<float> > 1 && g.result_bytes > (32 << 20) && (row_bytes % 64 == 0 || row_bytes > 2048);
}

template <class T>
void plain_product(const Gemm& g) {
  for (int64_t row = 0; row < g.m; ++row) {
    T* c = g.c.at<T>(row, 0);
    std::fill_n(c, g.n, T());
    for (int64_t step = 0; step < g.k; ++step) {
      const T factor = *g.a.at<T>(row, step);
      for (int64_t column = 0; column < g.n; ++column) c[column] += factor * *g.b.at<T>(step, column);
    }
  }
}

GemmKernel find_gemm(const Gemm& g, DType dtype) {
  return with_type(dtype, [&]<class T>() -> GemmKernel {
    if constexpr (std::floating_point<T>) {
      if (g.k == 1 && g.b.column_stride == 1)
        return should_stream(g, dtype) ? streamed_outer_product<T> : outer_product<T>;
      const bool along_k = g.a.column_stride == 1 && g.b.row_stride == 1;
      return along_k && g.k >= 16 && std::min(g.m, g.n) <= 4 ? dot_products<T> : tiled_product<T>;
    } else {
      return plain_product<T>;
    }
  });
}

}  // namespace
}  // namespace lamina::internal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::cpu {

HWY_EXPORT(find_gemm);

GemmKernel simd_gemm_kernel(const Gemm& gemm, DType dtype) { return HWY_DYNAMIC_DISPATCH(find_gemm)(gemm, dtype); }

}  // namespace lamina::internal::cpu
#endif
