#pragma once

#include <lamina/autograd/zero_policy.h>
#include <lamina/tensor/core/scoped_value.h>
#include <lamina/transforms/vmap.h>

#include <utility>

namespace lamina {
namespace internal {

template <class F>
class WithStrongZeros {
 public:
  explicit WithStrongZeros(F f) : f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    const ScopedValue policy(zeros_are_strong, true);
    return f_(std::forward<Args>(args)...);
  }

  int lamina_mapped_rank() const { return mapped_rank(f_); }

 private:
  mutable F f_;
};

}  // namespace internal

/// `f`, in whose derivatives a zero tangent or cotangent times an infinite or NaN slope is zero rather than NaN:
/// `grad(strong_zeros(f))`. This mends `where(x > 0, sqrt(x), 0)`, but can hide a true singularity.
template <class F = internal::TensorFunction>
auto strong_zeros(F f) {
  return internal::WithStrongZeros<F>(std::move(f));
}

}  // namespace lamina
