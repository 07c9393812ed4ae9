#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/primitives/primitive.h>

namespace lamina::internal {

/// While it is `current`, each kernel on its thread runs through it.
class KernelWatcher {
 public:
  virtual TensorList watch(Primitive primitive, absl::FunctionRef<TensorList()> kernel) = 0;

  static inline constinit thread_local KernelWatcher* current = nullptr;

 protected:
  ~KernelWatcher() = default;
};

}  // namespace lamina::internal
