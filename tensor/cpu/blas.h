#pragma once

#include <string>

namespace lamina::internal::cpu {

/// Keeps OpenBLAS calls on the calling thread while it is alive, and then restores the user's thread counts. OpenBLAS's
/// own threading hangs when OpenMP grants fewer threads than it asked for, and crawls under many callers.
/// It waits if OpenBLAS has as many callers as it can take, so a thread must not hold two.
class SingleThreadedBlas {
 public:
  SingleThreadedBlas();
  SingleThreadedBlas(const SingleThreadedBlas&) = delete;
  SingleThreadedBlas& operator=(const SingleThreadedBlas&) = delete;
  ~SingleThreadedBlas();

 private:
  int openmp_threads_;
};

/// The SIMD target and the OpenBLAS kernels in use, for benchmark reports.
std::string describe_backends();

}  // namespace lamina::internal::cpu
