#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>

#include <optional>
#include <span>

namespace lamina {
namespace internal {

void run_on_meta(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body);

}  // namespace internal

/// A tensor on the meta device, which has a shape and a dtype but takes no memory.
Tensor meta_tensor(const Shape& shape, DType dtype = kFloat32);

/// What `f(args...)` would return, with every tensor on the meta device. Nothing is computed from the arguments, and no
/// random number is drawn.
template <class F = internal::TensorFunction, class... Args>
auto eval_shape(F f, Args&&... args) {
  internal::Arguments<Args...> arguments(std::forward<Args>(args)...);
  std::optional<decltype(arguments.call(f))> result;
  internal::run_on_meta(arguments.trees(), [&] { return internal::FlatTree::of(result.emplace(arguments.call(f))); });
  return std::move(result).value();
}

}  // namespace lamina
