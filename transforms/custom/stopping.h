#pragma once

#include <lamina/transforms/custom/roots.h>

namespace lamina::internal {

/// Two bools. An iteration can be within its tolerance and still be worth going on with.
struct Progress {
  Tensor far, moving;
  LAMINA_FIELDS(far, moving);
};

/// When a solver stops. It judges a step from `x` by comparison with the one before.
class Stopping {
 public:
  Stopping(const char* call, const SolverOptions& options, DType dtype, int64_t default_limit);

  const char* call() const { return call_; }
  int64_t limit() const { return limit_; }

  Progress after_newton_step(const Tensor& x, const Tensor& step, const Tensor& previous) const;
  Progress after_contraction(const Tensor& x, const Tensor& step, const Tensor& previous) const;

  void check_finite(const Tensor& x) const;
  void check_converged(const Progress& progress) const;

 private:
  /// The error is about `reach` times the step. Steps that shrink by more than the factor `gain` are not just rounding.
  Progress judge(const Tensor& x, const Tensor& step, const Tensor& previous, const Operand& reach, double gain) const;

  const char* call_;
  double rtol_;
  double atol_;
  int64_t limit_;
};

}  // namespace lamina::internal
