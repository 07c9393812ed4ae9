#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <cblas.h>
#include <hwy/targets.h>
#include <lamina/tensor/cpu/blas.h>
#include <lamina/tensor/cpu/simd/gemm.h>
#include <omp.h>

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>

namespace lamina::internal::cpu {
namespace {

/// OpenBLAS has buffers for twice the threads that it was built for, keeps up to half for its own, and crashes when the
/// rest run out.
int most_blas_callers() {
  constexpr const char* kSetting = "MAX_THREADS=";
  constexpr int kAlwaysSafe = 25;
  const char* setting = std::strstr(openblas_get_config(), kSetting);
  return std::max(setting != nullptr ? std::atoi(setting + std::strlen(kSetting)) : 0, kAlwaysSafe);
}

/// The threads that are inside OpenBLAS. Its pthreads build has one thread count for the whole process, which the first
/// of them lowers and the last restores.
class BlasCallers {
 public:
  /// Never destroyed, so that kernels work while static objects are.
  static BlasCallers& instance() {
    static auto* const callers = new BlasCallers;
    return *callers;
  }

  void enter() {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return count_ < most_; });
    if (count_++ > 0 || openblas_get_parallel() != OPENBLAS_THREAD) return;
    saved_threads_ = openblas_get_num_threads();
    openblas_set_num_threads(1);
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0 && openblas_get_parallel() == OPENBLAS_THREAD) openblas_set_num_threads(saved_threads_);
    has_room_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable has_room_;
  int most_ = most_blas_callers();
  int count_ = 0;
  int saved_threads_ = 1;
};

int64_t best_simd_target() { return hwy::SupportedAndGeneratedTargets().front(); }

/// On an x86 CPU that is newer than itself, OpenBLAS falls back to narrower vectors, at half the speed or less.
bool blas_lags_the_cpu() {
  static const bool lags = [] {
    const std::string core = absl::AsciiStrToLower(openblas_get_corename());
    if (best_simd_target() <= HWY_AVX3) return core != "skylakex" && core != "cooperlake" && core != "sapphirerapids";
    return best_simd_target() == HWY_AVX2 && core == "prescott";
  }();
  return lags;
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

template <class T, auto kRoutine>
void blas_gemm(const Gemm& g) {
  const BlasLayout a = layout_of(g.a, g.m, g.k).value();
  const BlasLayout b = layout_of(g.b, g.k, g.n).value();
  kRoutine(CblasRowMajor, a.transpose, b.transpose, g.m, g.n, g.k, 1, g.a.at<T>(0, 0), a.leading, g.b.at<T>(0, 0),
           b.leading, 0, g.c.at<T>(0, 0), g.c.row_stride);
}

}  // namespace

SingleThreadedBlas::SingleThreadedBlas() : openmp_threads_(omp_get_max_threads()) {
  BlasCallers::instance().enter();
  omp_set_num_threads(1);
}

SingleThreadedBlas::~SingleThreadedBlas() {
  BlasCallers::instance().leave();
  omp_set_num_threads(openmp_threads_);
}

std::string describe_backends() {
  return absl::StrCat("Highway ", hwy::TargetName(best_simd_target()), ", OpenBLAS ", openblas_get_corename());
}

GemmKernel blas_gemm_kernel(const Gemm& g, DType dtype) {
  // Below this, packing both operands costs OpenBLAS more than it gains.
  constexpr int64_t kSmallest = 96;
  const bool large = std::min({g.m, g.n, g.k}) >= kSmallest && std::max({g.m, g.n, g.k, g.c.row_stride}) <= INT_MAX;
  if (!large || !is_floating_point(dtype) || !layout_of(g.a, g.m, g.k) || !layout_of(g.b, g.k, g.n) ||
      blas_lags_the_cpu()) {
    return nullptr;
  }
  return dtype == kFloat32 ? blas_gemm<float, cblas_sgemm> : blas_gemm<double, cblas_dgemm>;
}

}  // namespace lamina::internal::cpu
