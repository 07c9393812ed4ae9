#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/custom/implicit.h>
#include <lamina/transforms/custom/stopping.h>

#include <string>

namespace lamina::internal {

Stopping::Stopping(const char* call, const SolverOptions& options, DType dtype, int64_t default_limit)
    : call_(call),
      rtol_(options.rtol.value_or(default_rtol(dtype))),
      atol_(options.atol.value_or(epsilon_of(dtype))),
      limit_(options.max_iterations.value_or(default_limit)) {
  const Call scope(call);
  if (!(rtol_ >= 0 && atol_ >= 0))
    fail("tolerances cannot be negative, but got rtol ", rtol_, " and atol ", atol_, ".");
}

Progress Stopping::after_newton_step(const Tensor& x, const Tensor& step, const Tensor& previous) const {
  // Steps toward a triple root shrink by 2/3.
  return judge(x, step, previous, 1, 0.75);
}

Progress Stopping::after_contraction(const Tensor& x, const Tensor& step, const Tensor& previous) const {
  // Steps that shrink by a factor r add up to 1 / (1 - r) times the first. That is Aitken's estimate, taken here only
  // from what rounding cannot explain.
  const double epsilon = epsilon_of(x.dtype());
  const Tensor rounding = epsilon * abs(x);
  const Tensor length = amax(where(abs(step) > 2 * rounding, abs(step), 0));
  const Tensor bend = amax(maximum(abs(step - previous) - 3 * rounding, 0));
  return judge(x, step, previous, where(length > bend, length / maximum(bend, epsilon * length), 1), 1);
}

Progress Stopping::judge(const Tensor& x, const Tensor& step, const Tensor& previous, const Operand& reach,
                         double gain) const {
  // Elements that are accurate for their own size are done with.
  const Tensor lagging = abs(step) * reach > rtol_ * abs(x);
  const Tensor size = amax(where(lagging, abs(step), 0));
  const Tensor size_before = amax(where(lagging, abs(previous), 0));
  const Tensor tolerance = atol_ + rtol_ * amax(abs(x));
  const Tensor far = size * reach > tolerance;
  // The others may be lost in the rounding of larger ones, so they are followed only while their steps show a trend:
  // one that is small beside a steep slope grows, and one toward a small element's answer shrinks.
  const Tensor growing = size > 2 * size_before;
  const Tensor shrinking = logical_and(size<gain * size_before, size * reach> atol_);
  const Tensor just_arrived = size_before > tolerance;
  return {far, logical_or(logical_or(far, just_arrived), logical_or(growing, shrinking))};
}

void Stopping::check_finite(const Tensor& x) const {
  const Call scope(call_);
  check(all(isfinite(x)), "the iteration reached NaN or infinity, in a value or a slope.");
}

void Stopping::check_converged(const Progress& progress) const {
  const Call scope(call_);
  check(logical_not(progress.far), "not finished after the limit of " + std::to_string(limit_) +
                                       " iterations. Start nearer, or raise max_iterations or the tolerances.");
}

}  // namespace lamina::internal
