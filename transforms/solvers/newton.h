#pragma once

#include <lamina/transforms/solvers/outcome.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/solvers/tolerance.h>

namespace lamina::internal {

inline constexpr int64_t kUsualNewtonLimit = 200;

Outcome iterate_newton(const System& f, const Tolerance& tolerance, const LinearSolver& linear, const Tensor& guess,
                       int64_t limit);

}  // namespace lamina::internal
