#pragma once

#include <lamina/transforms/call/wrapped.h>

#include <utility>

namespace lamina {
namespace internal {
Runner run_with_strong_zeros;
}

/// `f`, in whose derivatives a zero tangent or cotangent times an infinite or NaN slope is zero rather than NaN:
/// `grad(strong_zeros(f))`. This mends `where(x > 0, sqrt(x), 0)`, but can hide a true singularity.
template <class F = internal::TensorFunction>
auto strong_zeros(F f) {
  return internal::Wrapped<F, internal::run_with_strong_zeros>(std::move(f));
}

}  // namespace lamina
