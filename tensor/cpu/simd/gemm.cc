// Matrix products for the sizes and strides at which OpenBLAS is slow or unusable.
#include <lamina/tensor/cpu/simd/gemm.h>
#include <lamina/tensor/cpu/simd/tile_kernels.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/gemm.cc"
#include <hwy/foreach_target.h>
// Each of these needs the one above.
#include <hwy/cache_control.h>
#include <lamina/tensor/cpu/simd/product_tile-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

/// Copies a block of b to rows that are `stride` apart.
template <class T>
void pack_panel(T* panel, int64_t stride, const MatrixView& b, int64_t depth, int64_t width) {
  if (b.column_stride == 1) return pack_rows(panel, stride, b.at<T>(0, 0), EvenlySpaced{b.row_stride}, depth, width);
  constexpr auto kBytes = static_cast<int64_t>(sizeof(T));
  block_copy(dtype_of<T>())({reinterpret_cast<std::byte*>(panel), kBytes, stride * kBytes},
                            {b.first, b.column_stride * kBytes, b.row_stride * kBytes}, depth, width);
}

template <class T>
void tiled_product(const Gemm& g) {
  HWY_ALIGN T panel[kPanelBytes / sizeof(T)];
  const int64_t steps = panel_depth<T>(g.n, g.k);
  for (int64_t row = 0; row < g.m; row += kBlockRows) {
    for (int64_t step = 0; step < g.k; step += steps) {
      for (int64_t column = 0; column < g.n; column += kPanelWidth<T>) {
        PanelProduct<T, EvenlySpaced> p{.a = g.a.at<T>(row, step),
                                        .a_rows = {g.a.row_stride},
                                        .a_columns = {g.a.column_stride},
                                        .b = g.b.at<T>(step, column),
                                        .b_stride = g.b.row_stride,
                                        .c = g.c.at<T>(row, column),
                                        .c_rows = {g.c.row_stride},
                                        .rows = std::min(kBlockRows, g.m - row),
                                        .depth = std::min(steps, g.k - step),
                                        .width = std::min(kPanelWidth<T>, g.n - column),
                                        .accumulate = step > 0};
        // Packing also keeps rows that are far apart from evicting each other, which matters if they are reused.
        if (g.b.column_stride != 1 || (p.rows > 16 && g.b.row_stride > kPanelWidth<T>)) {
          p.b = panel;
          p.b_stride = (p.width + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
          const MatrixView block{reinterpret_cast<std::byte*>(g.b.at<T>(step, column)), g.b.row_stride,
                                 g.b.column_stride};
          pack_panel(panel, p.b_stride, block, p.depth, p.width);
        }
        multiply_panel(p);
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
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(find_gemm);

GemmKernel simd_gemm_kernel(const Gemm& gemm, DType dtype) { return HWY_DYNAMIC_DISPATCH(find_gemm)(gemm, dtype); }

}  // namespace lamina::internal::backend
#endif
