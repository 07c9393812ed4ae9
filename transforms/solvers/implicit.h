#pragma once

#include <lamina/transforms/solvers/roots.h>

namespace lamina::internal {

/// What `solve` gives, with the derivatives that `residual(x) = 0` implies. Errors name `call`.
Tensor implicit_root(const char* call, VectorFunction residual, absl::FunctionRef<Tensor()> solve);

}  // namespace lamina::internal
