#pragma once

#include <lamina/transforms/solvers/implicit.h>

namespace lamina::internal {

/// Where an iteration stands. Until it ends in another way, its status is `kOutOfIterations`.
struct Progress {
  Progress() = default;
  /// Before the first iteration.
  Progress(const Tensor& is_finite, const Tensor& is_solved);

  Tensor goes_on() const;

  /// Ends it with `reason` where `condition` holds, unless it has ended already.
  void end_where(const Tensor& condition, int32_t reason);

  Tensor status, iteration;
  LAMINA_FIELDS(status, iteration);
};

struct Outcome {
  Tensor x;
  Progress progress;
  LAMINA_FIELDS(x, progress);
};

/// What `iterate` finds, with the derivatives that `residual(x) = 0` implies. Failure goes to `report` if there is one.
Tensor concluded(const LinearSolver& linear, VectorFunction residual, absl::FunctionRef<Outcome()> iterate,
                 int64_t limit, SolverReport* report);

}  // namespace lamina::internal
