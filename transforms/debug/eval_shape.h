#pragma once

#include <lamina/transforms/call/wrapped.h>

#include <utility>

namespace lamina {
namespace internal {
Runner run_on_meta;
}

/// A tensor on the meta device, which has a shape and a dtype but takes no memory.
Tensor meta_tensor(const Shape& shape, DType dtype = default_dtype());

/// What `f(args...)` would return, with every tensor on the meta device. Nothing is computed from the arguments, and no
/// random number is drawn.
template <class F = internal::TensorFunction, class... Args>
auto eval_shape(F f, Args&&... args) {
  return internal::call_under(&internal::run_on_meta, f, std::forward<Args>(args)...);
}

}  // namespace lamina
