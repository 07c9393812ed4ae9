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

/// Solvers, sparse derivatives, private training and the rest of what is built on the transforms. Their tensors are
/// tiny, but each makes thousands of calls.
std::vector<Workload> long_workloads();

/// If set, it is called on entry to each function that a workload has handed to lamina on this thread.
inline constinit thread_local std::add_pointer_t<void()> on_callback = nullptr;

inline void enter_callback() {
  if (on_callback != nullptr) on_callback();
}

/// One type of function keeps down the number of templates to compile.
using Callback = std::function<Tensor(const Tensor&)>;

inline Callback observed(Callback f) {
  return [f = std::move(f)](const Tensor& x) {
    enter_callback();
    return f(x);
  };
}

inline Workload applying(const char* name, const Callback& f, const Tensor& x) {
  return {name, [=] { return std::vector{f(x)}; }};
}

}  // namespace lamina::test
