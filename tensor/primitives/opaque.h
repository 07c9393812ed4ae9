#pragma once

#include <lamina/tensor/core/tensor.h>

#include <span>

namespace lamina::internal {

/// What an `Opaque` primitive does. Each later layer derives from this to add its own rules.
class OpaqueBody : public Counted {
 public:
  virtual const char* name() const = 0;

  /// The results for operands that wear no transform's wrapper. It works by calling other operations.
  virtual TensorList evaluate(std::span<Tensor> operands) const = 0;
};

/// A primitive that brings its own rules, such as a user's custom operation. It has no shape rule or kernel.
struct Opaque {
  Ref<OpaqueBody> body;
};

}  // namespace lamina::internal
