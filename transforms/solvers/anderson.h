#pragma once

#include <lamina/transforms/solvers/outcome.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/solvers/tolerance.h>

namespace lamina::internal {

/// A fixed point by Anderson's acceleration, which steps to the best combination of the last `history` steps.
Outcome accelerated(const System& map, const Tolerance& tolerance, const LinearSolver& linear, const Tensor& guess,
                    int64_t history, int64_t limit);

}  // namespace lamina::internal
