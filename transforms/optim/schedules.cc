#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/optim/hyperparameter.h>
#include <lamina/transforms/optim/schedules.h>

#include <numbers>

namespace lamina {

using namespace internal;

namespace {

/// `decay(peak, end, progress)` gives the rate after the warm-up, for a progress from 0 to 1.
template <class Decay>
Tensor scheduled(const char* name, const Operand& step, const ScheduleOptions& options, const Decay& decay) {
  const Call call(name);
  const int64_t warmup = options.warmup_steps;
  if (warmup < 0 || options.total_steps <= warmup)
    fail("total_steps must be above warmup_steps, and that at least 0, but they are ", options.total_steps, " and ",
         warmup, ".");
  const Tensor peak = hyperparameter(options.peak, "peak", kNotNegative);
  const Tensor end = hyperparameter(options.end, "end", kNotNegative);
  const Tensor at = Operand(step).to(kFloat64);
  check(at >= 0, "the step cannot be negative.");
  const Tensor decayed = decay(peak, end, clamp((at - warmup) / (options.total_steps - warmup), 0, 1));
  return warmup == 0 ? decayed : where(at < warmup, peak * minimum((at + 1) / warmup, 1), decayed);
}

}  // namespace

Tensor linear_schedule(const Operand& step, const ScheduleOptions& options) {
  return scheduled("linear_schedule", step, options, [](const Tensor& peak, const Tensor& end, const Tensor& progress) {
    return lerp(peak, end, progress);
  });
}

Tensor cosine_schedule(const Operand& step, const ScheduleOptions& options) {
  return scheduled("cosine_schedule", step, options, [](const Tensor& peak, const Tensor& end, const Tensor& progress) {
    return lerp(peak, end, (1 - cos(std::numbers::pi * progress)) / 2);
  });
}

Tensor exponential_schedule(const Operand& step, const ScheduleOptions& options) {
  return scheduled("exponential_schedule", step, options,
                   [](const Tensor& peak, const Tensor& end, const Tensor& progress) {
                     check(logical_and(peak > 0, end > 0), "peak and end must be above 0.");
                     return peak * pow(end / peak, progress);
                   });
}

}  // namespace lamina
