#pragma once

namespace lamina::internal::backend {

/// Every call into OpenBLAS is made while one of these lives. It keeps the call on the calling thread, and then
/// restores the user's thread counts: OpenBLAS's own threading hangs when OpenMP grants fewer threads than it asked
/// for, and crawls under many callers.
///
/// It waits if OpenBLAS has as many callers as it can take, so a thread must not hold two. It throws if there is no
/// room for OpenBLAS's workspace.
class BlasGuard {
 public:
  BlasGuard();
  BlasGuard(const BlasGuard&) = delete;
  BlasGuard& operator=(const BlasGuard&) = delete;
  ~BlasGuard();

 private:
  int openmp_threads_;
};

}  // namespace lamina::internal::backend
