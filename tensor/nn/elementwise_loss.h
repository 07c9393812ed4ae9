#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/nn/loss.h>

#include <optional>

// Losses that compare each element of `input` with one of `target`.
namespace lamina {

struct LossOptions {
  Reduction reduction = kMean;
  LAMINA_FIELDS(reduction);
};

/// The square of the difference, and its absolute value. The operands broadcast.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

struct HuberLossOptions {
  Reduction reduction = kMean;
  double delta = 1;
  LAMINA_FIELDS(reduction, delta);
};

/// Half the square of a difference up to `delta`, continued with slope `delta`.
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options = {});

struct SmoothL1LossOptions {
  Reduction reduction = kMean;
  double beta = 1;
  LAMINA_FIELDS(reduction, beta);
};

/// `huber_loss` with delta `beta`, divided by `beta`. At 0 it is `l1_loss`.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options = {});

struct BceOptions {
  std::optional<Tensor> weight{};  ///< Scales each element's loss, to whose shape it broadcasts.
  Reduction reduction = kMean;
  LAMINA_FIELDS(weight, reduction);
};

/// The cross entropy of probabilities of one shape. Logarithms stop at -100, so the loss and its gradient are finite.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BceOptions& options = {});

struct BceWithLogitsOptions {
  std::optional<Tensor> weight{};
  Reduction reduction = kMean;
  std::optional<Tensor> pos_weight{};  ///< Like `weight`, but scales only the term of the positive class.
  LAMINA_FIELDS(weight, reduction, pos_weight);
};

/// `binary_cross_entropy` of `sigmoid(input)`, which stays precise where that saturates.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BceWithLogitsOptions& options = {});

/// `kBatchMean` divides the sum by the size of dim 0, and so gives the average divergence of a batch.
using KlDivReduction = OneOf<kNone, kMean, kSum, kBatchMean>;

struct KlDivOptions {
  KlDivReduction reduction = kMean;
  bool log_target = false;  ///< Whether `target` holds logarithms too.
  LAMINA_FIELDS(reduction, log_target);
};

/// The terms of the Kullback-Leibler divergence, target (log(target) - input). `input` holds log-probabilities.
Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options = {});

namespace internal {

template <>
inline constexpr auto kTagged<LossOptions> = &LossOptions::reduction;
template <>
inline constexpr auto kTagged<HuberLossOptions> = &HuberLossOptions::reduction;
template <>
inline constexpr auto kTagged<SmoothL1LossOptions> = &SmoothL1LossOptions::reduction;
template <>
inline constexpr auto kTagged<BceOptions> = &BceOptions::reduction;
template <>
inline constexpr auto kTagged<BceWithLogitsOptions> = &BceWithLogitsOptions::reduction;
template <>
inline constexpr auto kTagged<KlDivOptions> = &KlDivOptions::reduction;

}  // namespace internal
}  // namespace lamina
