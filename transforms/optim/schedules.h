#pragma once

#include <lamina/tensor/ops/operand.h>

#include <cstdint>

// Learning rates for a step, which counts from 0. The step is a number or a tensor, such as `AdamState::steps`, so
// these work under every transform. The result is float64.
namespace lamina {

struct ScheduleOptions {
  Operand peak = 1e-3;
  Operand end = 0;
  /// The first steps, in which the rate rises evenly. The last of them has the peak.
  int64_t warmup_steps = 0;
  /// The step from which the rate is `end`. It must be given.
  int64_t total_steps = 0;
};

/// After the warm-up, the rate falls in a straight line, along half a cosine, or by a constant factor each step.
Tensor linear_schedule(const Operand& step, const ScheduleOptions& options);
Tensor cosine_schedule(const Operand& step, const ScheduleOptions& options);
Tensor exponential_schedule(const Operand& step, const ScheduleOptions& options);

}  // namespace lamina
