#pragma once

#include <lamina/transforms/solvers/roots.h>

namespace lamina::internal {

/// `f`, refused unless it gives as many elements as it takes. Errors name `call` and the function's `role`.
Tensor call_square(const char* call, const char* role, VectorFunction f, const Tensor& x);

/// A user's equation, which must be the same function every time that a solver calls it.
class System {
 public:
  System(const char* call, const char* role, VectorFunction f) : call_(call), role_(role), f_(f) {}

  Tensor operator()(const Tensor& x) const;

  const char* call() const { return call_; }

 private:
  const char* call_;
  const char* role_;
  VectorFunction f_;
};

}  // namespace lamina::internal
