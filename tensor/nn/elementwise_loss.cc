#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/elementwise_loss.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina {

using namespace internal;

namespace {

Tensor difference(const Tensor& input, const Tensor& target) {
  Tensor error = input - target;
  check_floating(error, "the input or the target");
  return error;
}

Tensor huber(const Tensor& error, double delta) {
  const Tensor slope = clamp(error, -delta, delta);
  return slope * (error - slope / 2);
}

void check_binary_operands(const Tensor& input, const Tensor& target) {
  check_floating(input);
  check_floating(target, "the target");
  check_has_shape(target, "the target", input.shape());
}

Tensor weighted(Tensor losses, const std::optional<Tensor>& weight, const char* name) {
  if (!weight) return losses;
  check_broadcasts_to(*weight, name, losses.shape());
  return std::move(losses) * *weight;
}

/// log(p), with PyTorch's limits on the value and the slope. A plain clamp would have the gradient 0 / 0 at 0.
Tensor bounded_log(const Tensor& p) {
  constexpr double kLowest = -100;
  constexpr double kSteepest = 1e12;
  const Tensor fixed = detach(p);
  return where(p < 1 / kSteepest, at_least(log(fixed), kLowest) + (p - fixed) * kSteepest,
               log(at_least(p, 1 / kSteepest)));
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Call call("mse_loss");
  return reduce_losses(square(difference(input, target)), options.reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Call call("l1_loss");
  return reduce_losses(abs(difference(input, target)), options.reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  const Call call("huber_loss");
  if (!(options.delta > 0)) fail("delta must be positive, but is ", options.delta, ".");
  return reduce_losses(huber(difference(input, target), options.delta), options.reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options) {
  const Call call("smooth_l1_loss");
  if (!(options.beta >= 0)) fail("beta must be 0 or more, but is ", options.beta, ".");
  if (options.beta == 0) return l1_loss(input, target, {options.reduction});
  return reduce_losses(huber(difference(input, target), options.beta) / options.beta, options.reduction);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BceOptions& options) {
  const Call call("binary_cross_entropy");
  check_binary_operands(input, target);
  check(logical_and(input >= 0, input <= 1),
        "the input must be from 0 to 1. For logits, use binary_cross_entropy_with_logits.");
  check(logical_and(target >= 0, target <= 1), "the target must be from 0 to 1.");
  // 1 - input would round a small input away.
  const Tensor log_complement = where(input < 0.5, log1p(-at_most(input, 0.5)), bounded_log(1 - input));
  Tensor losses = (target - 1) * log_complement - target * bounded_log(input);
  return reduce_losses(weighted(std::move(losses), options.weight, "the weight"), options.reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BceWithLogitsOptions& options) {
  const Call call("binary_cross_entropy_with_logits");
  check_binary_operands(input, target);
  Tensor losses =
      weighted(target * logaddexp(-input, 0), options.pos_weight, "pos_weight") + (1 - target) * logaddexp(input, 0);
  return reduce_losses(weighted(std::move(losses), options.weight, "the weight"), options.reduction);
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options) {
  const Call call("kl_div");
  check_floating(input);
  check_floating(target, "the target");
  Tensor losses = options.log_target ? exp(target) * (target - input) : xlogy(target, target) - target * input;
  if (options.reduction == kNone) return losses;
  if (options.reduction == kMean) return mean(losses);
  return options.reduction == kBatchMean && input.dim() > 0 ? sum(losses) / input.size(0) : sum(losses);
}

}  // namespace lamina
