// The register-tiled core of matrix products and convolutions. It is compiled once for each Highway target.
#if defined(LAMINA_PRODUCT_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LAMINA_PRODUCT_TILE_INL_H
#undef LAMINA_PRODUCT_TILE_INL_H
#else
#define LAMINA_PRODUCT_TILE_INL_H
#endif

#include <lamina/tensor/cpu/simd/vectors-inl.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {

// A tile of c is held in registers: at most 24 of AVX-512's 32, or 12 of the 16 that other targets have.
constexpr int kTileVectors = HWY_MAX_BYTES == 64 ? 4 : 2;
template <int kVectors>
constexpr int kTileRows = kVectors == kTileVectors ? 6 : 8;
template <class T>
constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;

// A panel of b stays in the L1 cache while rows of a pass by, and a block of those stays in L2 while panels do.
constexpr int64_t kPanelBytes = 24576;
constexpr int64_t kBlockRows = 384;

/// The offsets of evenly spaced rows or columns. A pointer to a table of offsets serves in the same way.
struct EvenlySpaced {
  int64_t operator[](int64_t i) const { return i * stride; }
  int64_t stride;
};

/// c = a b, or c += a b, where b is one panel: at most `kPanelWidth` adjacent columns. If `kLanewise`, each column has
/// its own a, and these are adjacent too.
template <class T, class Offsets, bool kLanewise = false>
struct PanelProduct {
  const T* a;
  Offsets a_rows;
  Offsets a_columns;
  const T* b;
  int64_t b_stride;
  T* c;
  Offsets c_rows;
  int64_t rows;
  int64_t depth;
  int64_t width;
  bool accumulate;
};

template <int kRows, int kVectors, bool kWhole, class T, class Offsets, bool kLanewise>
HWY_INLINE void multiply_tile(const PanelProduct<T, Offsets, kLanewise>& p, int64_t first_row) {
  const Tag<T> d;
  const int64_t last_width = p.width - (kVectors - 1) * kLanes<T>;
  const T* a[kRows];
  Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    a[row] = p.a + p.a_rows[first_row + row];
    __builtin_prefetch(p.c + p.c_rows[first_row + row], 1);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
  }

  const auto load = [&](const T* row, int v) HWY_ATTR {
    return kWhole || v + 1 < kVectors ? hn::LoadU(d, row + v * kLanes<T>) : load_first(row + v * kLanes<T>, last_width);
  };
  const T* b = p.b;
  for (int64_t step = 0; step < p.depth; ++step, b += p.b_stride) {
    Vec<T> b_row[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) b_row[v] = load(b, v);
    const int64_t column = p.a_columns[step];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T> factor = kLanewise ? load(a[row] + column, v) : hn::Set(d, a[row][column]);
        sums[row][v] = hn::MulAdd(factor, b_row[v], sums[row][v]);
      }
    }
  }

#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    T* c = p.c + p.c_rows[first_row + row];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v, c += kLanes<T>) {
      if (kWhole || v + 1 < kVectors) {
        hn::StoreU(p.accumulate ? hn::Add(sums[row][v], hn::LoadU(d, c)) : sums[row][v], d, c);
      } else {
        store_first(p.accumulate ? hn::Add(sums[row][v], load_first(c, last_width)) : sums[row][v], c, last_width);
      }
    }
  }
}

// By value, since the compiler would have to assume that a vector store could change what a reference points to.
template <int kVectors, bool kWhole, class T, class Offsets, bool kLanewise>
HWY_NOINLINE void multiply_tiles(const PanelProduct<T, Offsets, kLanewise> p) {
  constexpr int kRows = kTileRows<kVectors>;
  int64_t row = 0;
  for (; row + kRows <= p.rows; row += kRows) multiply_tile<kRows, kVectors, kWhole>(p, row);
  for (; row + 2 <= p.rows; row += 2) multiply_tile<2, kVectors, kWhole>(p, row);
  if (row < p.rows) multiply_tile<1, kVectors, kWhole>(p, row);
}

template <int kVectors = kTileVectors, class T, class Offsets, bool kLanewise>
void multiply_panel(const PanelProduct<T, Offsets, kLanewise>& p) {
  if constexpr (kVectors > 1) {
    if (p.width <= (kVectors - 1) * kLanes<T>) return multiply_panel<kVectors - 1>(p);
  }
  // AVX-512 masks cost nothing, and one lane needs none, so those targets are spared a second copy of the code.
  if constexpr (HWY_MAX_BYTES == 64 || kLanes<T> == 1) {
    multiply_tiles<kVectors, kLanes<T> == 1>(p);
  } else {
    p.width == kVectors* kLanes<T> ? multiply_tiles<kVectors, true>(p) : multiply_tiles<kVectors, false>(p);
  }
}

/// Copies `depth` rows of b, each of `width` adjacent elements, to rows that are `stride` apart.
template <class T, class Offsets>
void pack_rows(T* panel, int64_t stride, const T* b, Offsets b_rows, int64_t depth, int64_t width) {
  const Tag<T> d;
  for (int64_t row = 0; row < depth; ++row) {
    for (int64_t column = 0; column < width; column += kLanes<T>) {
      const T* from = b + b_rows[row] + column;
      const Vec<T> v = column + kLanes<T> <= width ? hn::LoadU(d, from) : load_first(from, width - column);
      hn::Store(v, d, panel + row * stride + column);
    }
  }
}

/// How many rows of b make a panel, if it is to have `width` columns of a matrix with `depth` rows. Panels come out
/// equal.
template <class T>
int64_t panel_depth(int64_t width, int64_t depth) {
  const int64_t vectors = (std::min(width, kPanelWidth<T>) + kLanes<T> - 1) / kLanes<T>;
  const int64_t most = kPanelBytes / (vectors * kLanes<T> * int64_t{sizeof(T)});
  if (depth <= most) return depth;
  const int64_t panels = (depth + most - 1) / most;
  return (depth + panels - 1) / panels;
}

}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
