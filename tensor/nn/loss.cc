#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/loss.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <lamina/tensor/core/interpreter.h>
#include <cmath>

namespace lamina {

using namespace internal;

Tensor internal::reduce_losses(const Tensor& losses, Reduction reduction) {
  if (reduction == kNone) return losses;
  return reduction == kSum ? sum(losses) : mean(losses);
}

Tensor internal::weigh(const Tensor& weight, const Tensor& x) {
  return weight * where(logical_or(ne(weight, 0), isfinite(x)), x, 0);
}

namespace {

int class_dim_of(const Tensor& scores) {
  if (scores.dim() == 0) fail("the input needs a dim of classes, but is 0-d.");
  return scores.dim() == 1 ? 0 : 1;
}

/// A weight for each class, shaped to broadcast against `scores`.
Tensor along_classes(const Tensor& weight, const Tensor& scores, int class_dim) {
  if (weight.shape() != Shape{scores.size(class_dim)}) {
    fail("expected a weight for each of ", scores.size(class_dim), " classes, but got shape ", weight.shape(), ".");
  }
  return along_dim(weight, class_dim, scores.dim());
}

Tensor loss_for_probabilities(const Tensor& log_p, const Tensor& target, int class_dim,
                              const CrossEntropyOptions& options) {
  if (target.shape() != log_p.shape()) {
    fail("a floating target holds probabilities and needs shape ", log_p.shape(), ", but has ", target.shape(),
         ". Class indices must be integers.");
  }
  const double smoothing = options.label_smoothing;
  Tensor shares =
      smoothing == 0 ? target : target * (1 - smoothing) + smoothing / static_cast<double>(log_p.size(class_dim));
  if (options.weight) shares *= along_classes(*options.weight, log_p, class_dim);
  return reduce_losses(-sum(weigh(shares, log_p), class_dim), options.reduction);
}

void check_class_indices(const Tensor& scores, const Tensor& target, int class_dim) {
  if (target.shape() != without_dim(scores.shape(), class_dim)) {
    fail("an input of shape ", scores.shape(), " needs a target of shape ", without_dim(scores.shape(), class_dim),
         ", but got ", target.shape(), ".");
  }
}

Tensor loss_for_indices(const Tensor& log_p, const Tensor& target, int class_dim, const CrossEntropyOptions& options) {
  const bool is_one_example = target.dim() == 0 || (target.numel() == 1 && differs_by_example(log_p));
  if (options.weight && options.reduction == kMean && is_one_example) {
    fail("the mean divides by the weight of the one example, which then has no effect. Use the reduction kSum.");
  }
  const Tensor indices = unsqueeze(as_indices(target), class_dim);
  const Tensor counted = ne(indices, options.ignore_index);
  const Gather at_target{class_dim, {.skipped = {.enabled = true, .value = options.ignore_index}}};
  const Tensor weight = options.weight ? along_classes(*options.weight, log_p, class_dim) : Tensor();
  const Tensor own_weight = options.weight ? apply_primitive(at_target, weight, indices) : Tensor();
  Tensor scores = apply_primitive(at_target, log_p, indices);
  if (options.weight) scores = weigh(own_weight, scores);
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    const Tensor average = mean(options.weight ? weigh(weight, log_p) : log_p, class_dim, /*keepdim=*/true);
    scores = (1 - smoothing) * scores + smoothing * where(counted, average, 0);
  }
  const Tensor losses = -reshape(scores, target.shape());
  if (options.reduction != kMean) return reduce_losses(losses, options.reduction);
  return sum(losses) / sum(options.weight ? own_weight : counted);
}

/// `loss_for_indices` without weights or smoothing, in one kernel.
Tensor fused_loss(const Tensor& logits, const Tensor& target, int class_dim, const CrossEntropyOptions& options) {
  // A mean over no counted target is NaN, as in PyTorch.
  const bool is_own_mean = options.reduction == kMean && target.dim() == 0;
  std::array operands = {logits, as_indices(target)};
  Tensor losses =
      std::move(dispatch(CrossEntropy{class_dim, options.ignore_index, is_own_mean ? NAN : 0}, operands)[0]);
  if (is_own_mean) return losses;
  if (options.reduction != kMean) return reduce_losses(losses, options.reduction);
  const Tensor counted = ne(target, options.ignore_index);
  return sum(where(counted, losses, 0)) / sum(counted);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const Call call("cross_entropy");
  LAMINA_WIDEN_HALVES(cross_entropy, logits, target, options);
  const int class_dim = class_dim_of(logits);
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail("label_smoothing must be from 0 to 1, but is ", options.label_smoothing, ".");
  }
  if (is_floating_point(target.dtype())) {
    return loss_for_probabilities(log_softmax(logits, class_dim), target, class_dim, options);
  }
  check_floating(logits);
  check_class_indices(logits, target, class_dim);
  if (!options.weight && options.label_smoothing == 0) return fused_loss(logits, target, class_dim, options);
  const Tensor counted = unsqueeze(ne(as_indices(target), options.ignore_index), class_dim);
  return loss_for_indices(log_softmax(where(counted, logits, 0), class_dim), target, class_dim, options);
}

Tensor nll_loss(const Tensor& log_p, const Tensor& target, const NllLossOptions& options) {
  const Call call("nll_loss");
  LAMINA_WIDEN_HALVES(nll_loss, log_p, target, options);
  const int class_dim = class_dim_of(log_p);
  check_floating(log_p);
  check_class_indices(log_p, target, class_dim);
  return loss_for_indices(log_p, target, class_dim, {options.weight, options.ignore_index, options.reduction});
}

}  // namespace lamina
