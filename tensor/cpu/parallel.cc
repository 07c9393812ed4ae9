#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/parallel.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

namespace lamina {
namespace {

/// Kernels that run inside a share of other work keep to their thread.
constinit thread_local bool is_sharing = false;

std::atomic<int>& thread_count() {
  static std::atomic<int> count = omp_get_max_threads();
  return count;
}

}  // namespace

void set_num_threads(int count) {
  const internal::Call call("set_num_threads");
  constexpr int kMaxThreads = 1024;
  if (count < 1 || count > kMaxThreads) internal::fail("expected 1 to ", kMaxThreads, " threads, but got ", count, ".");
  thread_count() = count;
}

int get_num_threads() { return is_sharing ? 1 : thread_count().load(std::memory_order_relaxed); }

namespace internal::cpu {

void run_on_threads(int64_t count, int64_t parts, absl::FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = static_cast<int>(std::min<int64_t>({count, parts, get_num_threads()}));
  if (threads == 1) return body(0, count);

  const char* name = Call::current();
  std::exception_ptr error;
  int first_failed = threads;
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int part = 0; part < threads; ++part) {
    // An exception that left the parallel region would end the program.
    try {
      const Call call(name);
      const ScopedValue sharing(is_sharing, true);
      body(count * part / threads, count * (part + 1) / threads);
    } catch (...) {
#pragma omp critical(lamina_first_error)
      if (part < first_failed) {
        first_failed = part;
        error = std::current_exception();
      }
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace internal::cpu
}  // namespace lamina
