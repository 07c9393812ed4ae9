#pragma once

#include <lamina/transforms/call/wrapped.h>

#include <utility>

namespace lamina {
namespace internal {
Runner run_checkpoint;
}

/// `f`, for whose derivatives only what it takes and captures is kept. The rest is computed again in the backward pass,
/// from a record of its operations, with the same branches and random numbers. `f` itself is called only once.
template <class F = internal::TensorFunction>
auto checkpoint(F f) {
  return internal::Wrapped<F, internal::run_checkpoint>(std::move(f));
}

}  // namespace lamina
