#pragma once

#include <lamina/transforms/solvers/linearization.h>
#include <lamina/transforms/solvers/roots.h>

namespace lamina::internal {

/// What `solve` gives, with the derivatives that `residual(x) = 0` implies. If `residual` is a linear system with a
/// Jacobian, `origin` says which.
Tensor implicit_root(const LinearSolver& linear, VectorFunction residual, absl::FunctionRef<Tensor()> solve,
                     const std::optional<Linearization::Origin>& origin = {});

}  // namespace lamina::internal
