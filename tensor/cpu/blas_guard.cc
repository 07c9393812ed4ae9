#include <cblas.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/memory.h>
#include <lamina/tensor/core/system_limits.h>
#include <lamina/tensor/cpu/blas_guard.h>
#include <lapacke.h>
#include <omp.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

namespace lamina::internal::backend {
namespace {

/// OpenBLAS has buffers for twice the threads that it was built for, keeps up to half for its own, and crashes when the
/// rest run out.
int most_blas_callers() {
  constexpr const char* kSetting = "MAX_THREADS=";
  constexpr int kAlwaysSafe = 25;
  const char* setting = std::strstr(openblas_get_config(), kSetting);
  return std::max(setting != nullptr ? std::atoi(setting + std::strlen(kSetting)) : 0, kAlwaysSafe);
}

/// OpenBLAS maps a workspace for each caller that is inside it at once, and keeps it. If that fails it tries for ever.
bool has_room_for_workspaces(int count) {
  constexpr size_t kWorkspaceBytes = size_t{132} << 20;
  if (address_space_limit() == kUnlimited) return true;
  const size_t bytes = count * kWorkspaceBytes;
  void* trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/// The threads that are inside OpenBLAS. Its pthreads build has one thread count for the whole process, which the first
/// of them lowers and the last restores.
class BlasCallers {
 public:
  void enter() {
    const std::lock_guard entering(door_);
    if (most_ == 0) claim_first_workspace();
    wait_until([&] { return count_ == 0 || (count_ < most_ && has_room_for_workspaces(count_ + 1)); });
    const std::lock_guard counting(mutex_);
    if (count_++ > 0 || openblas_get_parallel() != OPENBLAS_THREAD) return;
    saved_threads_ = openblas_get_num_threads();
    openblas_set_num_threads(1);
  }

  void leave() {
    const std::lock_guard counting(mutex_);
    if (--count_ == 0 && openblas_get_parallel() == OPENBLAS_THREAD) openblas_set_num_threads(saved_threads_);
  }

  /// OpenBLAS has locks of its own, so a fork must find nobody inside it.
  void close() {
    door_.lock();
    wait_until([&] { return count_ == 0; });
    mutex_.lock();
  }

  void reopen() {
    mutex_.unlock();
    door_.unlock();
  }

 private:
  /// Waiting is rare, and polling leaves no state behind for a forked child to trip over.
  template <class Condition>
  static void wait_until(const Condition& holds) {
    while (!holds()) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  /// From then on, one caller at a time can always go ahead.
  void claim_first_workspace() {
    if (!has_room_for_workspaces(1)) empty_cache();
    if (!has_room_for_workspaces(1))
      fail(Cause::kResourceExhausted, "out of memory for OpenBLAS's workspace of 128 MiB.");
    double matrix = 1;
    lapack_int pivot = 0;
    LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, 1, 1, &matrix, 1, &pivot);
    most_ = most_blas_callers();
  }

  std::mutex door_;
  std::mutex mutex_;
  std::atomic<int> count_ = 0;
  int most_ = 0;
  int saved_threads_ = 1;
};

constinit BlasCallers blas_callers;

[[gnu::constructor]] void empty_blas_around_forks() {
  pthread_atfork([] { blas_callers.close(); }, [] { blas_callers.reopen(); }, [] { blas_callers.reopen(); });
}

}  // namespace

BlasGuard::BlasGuard() : openmp_threads_(omp_get_max_threads()) {
  blas_callers.enter();
  omp_set_num_threads(1);
}

BlasGuard::~BlasGuard() {
  blas_callers.leave();
  omp_set_num_threads(openmp_threads_);
}

}  // namespace lamina::internal::backend
