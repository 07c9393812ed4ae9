#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina {

/// Whether a loss is returned element by element, averaged or summed.
using Reduction = OneOf<kNone, kMean, kSum>;

struct CrossEntropyOptions {
  std::optional<Tensor> weight{};  ///< One for each class.
  int64_t ignore_index = -100;     ///< A target that counts for nothing.
  Reduction reduction = kMean;
  double label_smoothing = 0;
  LAMINA_FIELDS(weight, ignore_index, reduction, label_smoothing);
};

/// The cross entropy of `logits`, which are [classes] for one example or [batch, classes, ...]. `target` holds class
/// indices and lacks the class dim, or holds probabilities and has the shape of `logits`.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});

struct NllLossOptions {
  std::optional<Tensor> weight{};  ///< One for each class.
  int64_t ignore_index = -100;     ///< A target that counts for nothing.
  Reduction reduction = kMean;
  LAMINA_FIELDS(weight, ignore_index, reduction);
};

/// `cross_entropy` with class indices, for an input that holds log-probabilities already.
Tensor nll_loss(const Tensor& log_p, const Tensor& target, const NllLossOptions& options = {});

namespace internal {

template <>
inline constexpr auto kTagged<CrossEntropyOptions> = &CrossEntropyOptions::reduction;
template <>
inline constexpr auto kTagged<NllLossOptions> = &NllLossOptions::reduction;

Tensor reduce_losses(const Tensor& losses, Reduction reduction);

/// `weight * x`, which is 0 where the weight is, even if `x` is not finite there.
Tensor weigh(const Tensor& weight, const Tensor& x);

}  // namespace internal
}  // namespace lamina
