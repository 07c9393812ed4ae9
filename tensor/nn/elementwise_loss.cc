#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/elementwise_loss.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/widening.h>
#include <cmath>

namespace lamina {

using namespace internal;

namespace {

/// Refuses operands such as [n, 1] and [n], whose loss would compare each input with every target.
void check_pairs_up(const Tensor& input, const Tensor& target) {
  const Shape common = broadcast_shapes(input.shape(), target.shape());
  if (numel_of(common) == input.numel() || numel_of(common) == target.numel()) return;
  fail("an input of shape ", input.shape(), " and a target of shape ", target.shape(), " would broadcast to ", common,
       ". Give them one shape with squeeze or reshape, or expand one if all pairs are meant.");
}

Tensor difference(const Tensor& input, const Tensor& target) {
  check_pairs_up(input, target);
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

Tensor weighted(const Tensor& losses, const std::optional<Tensor>& weight, const char* name) {
  if (!weight) return losses;
  check_broadcasts_to(*weight, name, losses.shape());
  return weigh(*weight, losses);
}

/// log(p), but at least -100 as in PyTorch. At 0, where the slope is infinite, it has PyTorch's 1e12.
Tensor bounded_log(const Tensor& p) {
  constexpr double kLowest = -100;
  constexpr double kSlopeAtZero = 1e12;
  const double least = std::max(smallest_normal_of(p.dtype()), std::exp(kLowest));
  const Tensor fixed = detach(p);
  return where(p < least, at_least(log(fixed), kLowest) + (p - fixed) * kSlopeAtZero, log(where(p < least, 1, p)));
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Call call("mse_loss");
  LAMINA_WIDEN_HALVES(mse_loss, input, target, options);
  return reduce_losses(square(difference(input, target)), options.reduction);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Call call("l1_loss");
  LAMINA_WIDEN_HALVES(l1_loss, input, target, options);
  return reduce_losses(abs(difference(input, target)), options.reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  const Call call("huber_loss");
  LAMINA_WIDEN_HALVES(huber_loss, input, target, options);
  if (!(options.delta > 0)) fail("delta must be positive, but is ", options.delta, ".");
  return reduce_losses(huber(difference(input, target), options.delta), options.reduction);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options) {
  const Call call("smooth_l1_loss");
  LAMINA_WIDEN_HALVES(smooth_l1_loss, input, target, options);
  if (!(options.beta >= 0)) fail("beta must be 0 or more, but is ", options.beta, ".");
  if (options.beta == 0) return l1_loss(input, target, {options.reduction});
  return reduce_losses(huber(difference(input, target), options.beta) / options.beta, options.reduction);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BceOptions& options) {
  const Call call("binary_cross_entropy");
  LAMINA_WIDEN_HALVES(binary_cross_entropy, input, target, options);
  check_binary_operands(input, target);
  check(logical_and(input >= 0, input <= 1),
        "the input must be from 0 to 1. For logits, use binary_cross_entropy_with_logits.");
  check(logical_and(target >= 0, target <= 1), "the target must be from 0 to 1.");
  // 1 - input would round a small input away.
  const Tensor log_complement = where(input < 0.5, log1p(-at_most(input, 0.5)), bounded_log(1 - input));
  const Tensor losses = (target - 1) * log_complement - target * bounded_log(input);
  return reduce_losses(weighted(losses, options.weight, "the weight"), options.reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BceWithLogitsOptions& options) {
  const Call call("binary_cross_entropy_with_logits");
  LAMINA_WIDEN_HALVES(binary_cross_entropy_with_logits, input, target, options);
  check_binary_operands(input, target);
  const Tensor losses = weighted(weigh(target, log1p_exp(-input)), options.pos_weight, "pos_weight") +
                        weigh(1 - target, log1p_exp(input));
  return reduce_losses(weighted(losses, options.weight, "the weight"), options.reduction);
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options) {
  const Call call("kl_div");
  LAMINA_WIDEN_HALVES(kl_div, input, target, options);
  check_floating(input);
  check_floating(target, "the target");
  check_pairs_up(input, target);
  // An outcome that the target rules out adds nothing, to the value or to any derivative.
  const Tensor is_possible = ne(target, options.log_target ? -INFINITY : 0);
  const Tensor possible = where(is_possible, target, 1);
  const Tensor log_ratio = (options.log_target ? possible : log(possible)) - where(is_possible, input, 0);
  Tensor losses = where(is_possible, (options.log_target ? exp(possible) : possible) * log_ratio, 0);
  if (options.reduction == kNone) return losses;
  if (options.reduction == kMean) return mean(losses);
  return options.reduction == kBatchMean && input.dim() > 0 ? sum(losses) / input.size(0) : sum(losses);
}

}  // namespace lamina
