#pragma once

#include <lamina/lamina.h>

#include <functional>
#include <type_traits>
#include <vector>

namespace lamina::test {

/// A short program whose results depend on nothing but the tensors that it holds. Any number of threads can run it.
struct Workload {
  const char* name;
  std::function<std::vector<Tensor>()> run;
};

/// Between them these use every transform, on tiny tensors.
std::vector<Workload> small_workloads();

/// These are large enough for kernels to use threads, BLAS and LAPACK.
std::vector<Workload> large_workloads();

/// If set, it is called on entry to each function that a workload has handed to lamina on this thread.
inline constinit thread_local std::add_pointer_t<void()> on_callback = nullptr;

}  // namespace lamina::test
