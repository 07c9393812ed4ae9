#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/float_mode.h>
#include <lamina/tensor/core/system_limits.h>
#include <lamina/tensor/cpu/workers.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>

namespace lamina {
namespace {

/// Kernels that run inside a share of other work keep to their thread.
constinit thread_local bool is_sharing = false;

/// It is 0 until it is first set or read.
constinit std::atomic<int> thread_count = 0;

int default_thread_count() {
  // Launchers and schedulers set this variable for every numerical library.
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const int64_t asked = variable != nullptr ? std::strtoll(variable, nullptr, 10) : 0;
  const uint64_t available = std::min<uint64_t>(internal::allowed_cores(), internal::container_limits().cores);
  return static_cast<int>(std::min<uint64_t>(asked > 0 ? asked : available, internal::backend::kMaxThreads));
}

}  // namespace

void set_num_threads(int count) {
  const internal::Call call("set_num_threads");
  using internal::backend::kMaxThreads;
  if (count < 1 || count > kMaxThreads) internal::fail("expected 1 to ", kMaxThreads, " threads, but got ", count, ".");
  thread_count = count;
}

int get_num_threads() {
  if (is_sharing) return 1;
  if (int unset = 0; thread_count == unset) thread_count.compare_exchange_strong(unset, default_thread_count());
  return thread_count;
}

namespace internal::backend {

void run_on_threads(int64_t count, int64_t parts, absl::FunctionRef<void(int64_t, int64_t)> body) {
  const int threads = static_cast<int>(std::min<int64_t>({count, parts, get_num_threads()}));
  if (threads == 1) return body(0, count);

  // Beside a job of some ten milliseconds, the wait for a worker that has lost its core is small.
  constexpr int64_t kPartsOfLongJob = 4096;
  const char* name = Call::current();
  std::mutex mutex;
  std::exception_ptr error;
  int first_failed = threads;
  share_with_workers(threads, parts >= kPartsOfLongJob, [&](int part) {
    try {
      const Call call(name);
      const StandardFloatMode mode;
      const ScopedValue sharing(is_sharing, true);
      body(count * part / threads, count * (part + 1) / threads);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (part < first_failed) {
        first_failed = part;
        error = std::current_exception();
      }
    }
  });
  if (error) std::rethrow_exception(error);
}

}  // namespace internal::backend
}  // namespace lamina
