#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <cblas.h>
#include <hwy/targets.h>
#include <lamina/tensor/backend/description.h>
#include <lamina/tensor/core/complex.h>
#include <lamina/tensor/cpu/simd/gemm.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <optional>

namespace lamina::internal::backend {
namespace {

int64_t best_simd_target() {
  // Asking the CPU is slow in a virtual machine. Unlike a static's guard, this cannot be left locked by a fork.
  static constinit std::atomic<int64_t> best = 0;
  if (best == 0) best = hwy::SupportedAndGeneratedTargets().front();
  return best;
}

/// On an x86 CPU that is newer than itself, OpenBLAS falls back to narrower vectors, at half the speed or less.
bool blas_lags_the_cpu() {
  const auto core_is = [core = openblas_get_corename()](const char* name) {
    return absl::EqualsIgnoreCase(core, name);
  };
  if (best_simd_target() <= HWY_AVX3)
    return !core_is("skylakex") && !core_is("cooperlake") && !core_is("sapphirerapids");
  return best_simd_target() == HWY_AVX2 && core_is("prescott");
}

struct BlasLayout {
  CBLAS_TRANSPOSE transpose;
  int leading;
};

/// How BLAS can read a matrix, if at all. Given a leading dimension shorter than a row, it would write nothing.
std::optional<BlasLayout> layout_of(const MatrixView& x, int64_t rows, int64_t columns) {
  if (x.column_stride == 1 && x.row_stride >= columns && x.row_stride <= INT_MAX) {
    return BlasLayout{CblasNoTrans, static_cast<int>(x.row_stride)};
  }
  if (x.row_stride == 1 && x.column_stride >= rows && x.column_stride <= INT_MAX) {
    return BlasLayout{CblasTrans, static_cast<int>(x.column_stride)};
  }
  return std::nullopt;
}

/// It goes by bands of rows, whose columns stay in the cache.
template <class T>
void mirror_upper_triangle(const MatrixView& c, int64_t side) {
  constexpr int64_t kBand = 8;
  for (int64_t first = 0; first < side; first += kBand) {
    for (int64_t column = first + 1; column < side; ++column) {
      for (int64_t row = first; row < std::min(first + kBand, column); ++row)
        *c.at<T>(column, row) = *c.at<T>(row, column);
    }
  }
}

bool is_times_own_transpose(const Gemm& g) {
  return g.m == g.n && g.a.first == g.b.first && g.a.row_stride == g.b.column_stride &&
         g.a.column_stride == g.b.row_stride;
}

template <class T, auto kRoutine, auto kSymmetricRoutine>
void blas_gemm(const Gemm& g) {
  const BlasLayout a = layout_of(g.a, g.m, g.k).value();
  if (is_times_own_transpose(g)) {
    kSymmetricRoutine(CblasRowMajor, CblasUpper, a.transpose, g.m, g.k, 1, g.a.at<T>(0, 0), a.leading, 0,
                      g.c.at<T>(0, 0), g.c.row_stride);
    return mirror_upper_triangle<T>(g.c, g.m);
  }
  const BlasLayout b = layout_of(g.b, g.k, g.n).value();
  kRoutine(CblasRowMajor, a.transpose, b.transpose, g.m, g.n, g.k, 1, g.a.at<T>(0, 0), a.leading, g.b.at<T>(0, 0),
           b.leading, 0, g.c.at<T>(0, 0), g.c.row_stride);
}

template <class Z, auto kRoutine>
void blas_complex_gemm(const Gemm& g) {
  const BlasLayout a = layout_of(g.a, g.m, g.k).value();
  const BlasLayout b = layout_of(g.b, g.k, g.n).value();
  const Z one = 1;
  const Z zero = 0;
  kRoutine(CblasRowMajor, a.transpose, b.transpose, g.m, g.n, g.k, &one, g.a.at<Z>(0, 0), a.leading, g.b.at<Z>(0, 0),
           b.leading, &zero, g.c.at<Z>(0, 0), g.c.row_stride);
}

}  // namespace

std::string describe_backends() {
  return absl::StrCat("Highway ", hwy::TargetName(best_simd_target()), ", OpenBLAS ", openblas_get_corename());
}

GemmKernel blas_gemm_kernel(const Gemm& g, DType dtype) {
  if (std::max({g.m, g.n, g.k, g.c.row_stride}) > INT_MAX || !layout_of(g.a, g.m, g.k) || !layout_of(g.b, g.k, g.n))
    return nullptr;
  if (is_complex(dtype)) {
    constexpr int64_t kFewestProducts = 256;
    if (g.m * g.n == 1 || g.m * g.n * g.k < kFewestProducts) return nullptr;
    return dtype == kComplex64 ? blas_complex_gemm<std::complex<float>, cblas_cgemm>
                               : blas_complex_gemm<std::complex<double>, cblas_zgemm>;
  }
  // Below this, packing both operands costs OpenBLAS more than it gains.
  constexpr int64_t kSmallest = 96;
  if (std::min({g.m, g.n, g.k}) < kSmallest || !is_floating_point(dtype) || blas_lags_the_cpu()) return nullptr;
  return dtype == kFloat32 ? blas_gemm<float, cblas_sgemm, cblas_ssyrk> : blas_gemm<double, cblas_dgemm, cblas_dsyrk>;
}

}  // namespace lamina::internal::backend
