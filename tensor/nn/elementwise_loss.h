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

  static constexpr auto kTagged = &LossOptions::reduction;
};

/// The square of the difference, and its absolute value. The operands broadcast.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

struct HuberLossOptions {
  Reduction reduction = kMean;
  double delta = 1;
  LAMINA_FIELDS(reduction, delta);

  static constexpr auto kTagged = &HuberLossOptions::reduction;
};

/// Half the square of a difference up to `delta`, continued with slope `delta`.
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options = {});

struct SmoothL1LossOptions {
  Reduction reduction = kMean;
  double beta = 1;
  LAMINA_FIELDS(reduction, beta);

  static constexpr auto kTagged = &SmoothL1LossOptions::reduction;
};

/// `huber_loss` with delta `beta`, divided by `beta`. At 0 it is `l1_loss`.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options = {});

struct BceOptions {
  std::optional<Tensor> weight{};  ///< Scales each element's loss, to whose shape it broadcasts.
  Reduction reduction = kMean;
  LAMINA_FIELDS(weight, reduction);

  static constexpr auto kTagged = &BceOptions::reduction;
};

/// The cross entropy of probabilities of one shape. Logarithms stop at -100, so the loss and its gradient are finite.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BceOptions& options = {});

struct BceWithLogitsOptions {
  std::optional<Tensor> weight{};
  Reduction reduction = kMean;
  std::optional<Tensor> pos_weight{};  ///< Like `weight`, but scales only the term of the positive class.
  LAMINA_FIELDS(weight, reduction, pos_weight);

  static constexpr auto kTagged = &BceWithLogitsOptions::reduction;
};

/// `binary_cross_entropy` of `sigmoid(input)`, which stays precise where that saturates.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BceWithLogitsOptions& options = {});

struct KlDivOptions {
  /// `kBatchMean` divides the sum by the size of dim 0, and so gives the average divergence of a batch.
  OneOf<kNone, kMean, kSum, kBatchMean> reduction = kMean;
  bool log_target = false;  ///< Whether `target` holds logarithms too.
  LAMINA_FIELDS(reduction, log_target);

  static constexpr auto kTagged = &KlDivOptions::reduction;
};

/// The terms of the Kullback-Leibler divergence, target (log(target) - input). `input` holds log-probabilities.
Tensor kl_div(const Tensor& input, const Tensor& target, const KlDivOptions& options = {});

}  // namespace lamina
