#pragma once

#include <absl/functional/function_ref.h>

// The threads that help with a kernel. OpenMP waits for a whole team and hangs after a fork. Both it and oneTBB end the
// process if a thread cannot be started.
namespace lamina::internal::backend {

inline constexpr int kMaxThreads = 1024;

/// Calls `run(part)` once for each of `parts`. It must not throw. The caller takes every part that no worker has
/// started, so workers that are busy, asleep or missing only cost their help.
///
/// Workers are left alone for a while after they have held callers up, unless the job `is_long`.
void share_with_workers(int parts, bool is_long, absl::FunctionRef<void(int)> run);

}  // namespace lamina::internal::backend
