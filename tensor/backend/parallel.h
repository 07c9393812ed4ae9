#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/backend/threads.h>

#include <cstdint>

namespace lamina::internal::backend {

/// Elements of simple work that repay waking another thread.
inline constexpr int64_t kGrain = 8192;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return a <= b ? static_cast<int64_t>(a > 0) : (a + b - 1) / b; }

void run_on_threads(int64_t count, int64_t parts, absl::FunctionRef<void(int64_t, int64_t)> body);

/// Calls `body(begin, end)` on ranges that cover [0, `count`), on several threads if items of `cost` elements each
/// are worth it. The ranges depend on `get_num_threads` but not on which threads run them.
template <class Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  if (count > 1 && count * cost >= 2 * kGrain) {
    run_on_threads(count, count * cost / kGrain, body);
  } else if (count > 0) {
    body(0, count);
  }
}

}  // namespace lamina::internal::backend
