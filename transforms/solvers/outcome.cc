#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/solvers/outcome.h>

#include <cmath>
#include <string>

namespace lamina::internal {
namespace {

void check_status(const char* call, const Tensor& status, int64_t limit) {
  const Call scope(call);
  check(ne(status, SolverStatus::kNotFinite), "the iteration reached NaN or infinity, in a value or a slope.");
  check(ne(status, SolverStatus::kSingular), kSingularSystem);
  check(ne(status, SolverStatus::kFading), "the residual fades away without reaching a root. Start nearer to one.");
  check(ne(status, SolverStatus::kOutOfIterations),
        "not finished after the limit of " + std::to_string(limit) +
            " iterations. Start nearer, or raise max_iterations or the tolerances.");
}

}  // namespace

Progress::Progress(const Tensor& is_finite, const Tensor& is_solved)
    : status(full({}, SolverStatus::kOutOfIterations, kInt32)), iteration(zeros({}, kInt64)) {
  end_where(~is_finite, SolverStatus::kNotFinite);
  end_where(is_solved, SolverStatus::kConverged);
}

Tensor Progress::goes_on() const { return eq(status, SolverStatus::kOutOfIterations); }

void Progress::end_where(const Tensor& condition, int32_t reason) {
  status = where(condition & goes_on(), reason, status);
}

Tensor concluded(const LinearSolver& linear, VectorFunction residual, absl::FunctionRef<Outcome()> iterate,
                 int64_t limit, SolverReport* report) {
  if (report == nullptr) {
    return implicit_root(linear, residual, [&] {
      const Outcome outcome = iterate();
      check_status(linear.call(), outcome.progress.status, limit);
      return outcome.x;
    });
  }
  Tensor converged;
  const auto solve = [&] {
    const Outcome outcome = iterate();
    *report = {outcome.progress.status, outcome.progress.iteration};
    converged = eq(report->status, SolverStatus::kConverged);
    return where(converged, outcome.x, 0);
  };
  // An example that failed gets the equation x = 0, which depends on nothing.
  const auto guarded = [&](const Tensor& x) { return cond(converged, [&] { return residual(x); }, [&] { return x; }); };
  const Tensor x = implicit_root(linear, guarded, solve);
  return where(converged, x, NAN);
}

}  // namespace lamina::internal
