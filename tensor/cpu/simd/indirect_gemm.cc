#include <lamina/tensor/cpu/simd/indirect_gemm.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/indirect_gemm.cc"
#include <hwy/foreach_target.h>
// This needs the one above.
#include <lamina/tensor/cpu/simd/product_tile-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

template <class T, bool kLanewise>
void indirect_product(const IndirectGemm& g) {
  HWY_ALIGN T panel[kPanelBytes / sizeof(T)];
  const T* b = reinterpret_cast<const T*>(g.b);
  const int64_t rows = std::ssize(g.a_rows);
  const int64_t depth = std::ssize(g.a_columns);
  const int64_t steps = panel_depth<T>(g.width, depth);
  for (int64_t row = 0; row < rows; row += kBlockRows) {
    for (int64_t step = 0; step < depth; step += steps) {
      for (int64_t column = 0; column < g.width; column += kPanelWidth<T>) {
        PanelProduct<T, const int64_t*, kLanewise> p{.a = reinterpret_cast<const T*>(g.a) + (kLanewise ? column : 0),
                                                     .a_rows = &g.a_rows[row],
                                                     .a_columns = &g.a_columns[step],
                                                     .b = g.b_rows != nullptr ? panel : b + step * g.b_stride + column,
                                                     .b_stride = g.b_stride,
                                                     .c = reinterpret_cast<T*>(g.c) + column,
                                                     .c_rows = g.c_rows + row,
                                                     .rows = std::min(kBlockRows, rows - row),
                                                     .depth = std::min(steps, depth - step),
                                                     .width = std::min(kPanelWidth<T>, g.width - column),
                                                     .accumulate = g.accumulate || step > 0};
        // Rows that lie far apart would evict each other.
        if (g.b_rows != nullptr || (p.rows > 16 && g.b_stride > 2 * kPanelWidth<T>)) {
          const int64_t stride = (p.width + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
          if (g.b_rows != nullptr) {
            pack_rows(panel, stride, b + column, g.b_rows + step, p.depth, p.width);
          } else {
            pack_rows(panel, stride, p.b, EvenlySpaced{p.b_stride}, p.depth, p.width);
          }
          p.b = panel;
          p.b_stride = stride;
        }
        multiply_panel(p);
      }
    }
  }
}

void any_indirect_product(const IndirectGemm& g, DType dtype) {
  with_float_type(dtype, [&]<class T> { g.lanewise ? indirect_product<T, true>(g) : indirect_product<T, false>(g); });
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(any_indirect_product);

void multiply(const IndirectGemm& gemm, DType dtype) { HWY_DYNAMIC_DISPATCH(any_indirect_product)(gemm, dtype); }

}  // namespace lamina::internal::backend
#endif
