#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <concepts>
#include <string>
#include <utility>
#include <vector>

// Optimisers as pure functions, with PyTorch's update rules and defaults:
//
//     auto state = adam_init(params);
//     state = adam_step(state, grad(loss)(state.params), {.learning_rate = 0.01});
//
// A state is a tree of floating tensors, and a hyperparameter is a number or a 0-d tensor, so a step can be mapped over
// and differentiated by either.
namespace lamina {

/// The options of `sgd_step`.
struct SgdOptions {
  Operand learning_rate = 1e-3;
  Operand momentum = 0;
  Operand weight_decay = 0;  ///< Adds this multiple of the parameters to the gradients.
  bool nesterov = false;
  /// Patterns such as "*.bias", for the paths of the parameters that have no weight decay.
  std::vector<std::string> no_decay{};
  LAMINA_FIELDS(learning_rate, momentum, weight_decay, nesterov, no_decay);
};

/// The options of `adam_step`.
struct AdamOptions {
  Operand learning_rate = 1e-3;
  Operand beta1 = 0.9;
  Operand beta2 = 0.999;
  Operand eps = 1e-8;
  Operand weight_decay = 0;             ///< Adds this multiple of the parameters to the gradients.
  std::vector<std::string> no_decay{};  ///< As in `SgdOptions`.
  LAMINA_FIELDS(learning_rate, beta1, beta2, eps, weight_decay, no_decay);
};

/// The options of `adamw_step`.
struct AdamWOptions {
  Operand learning_rate = 1e-3;
  Operand beta1 = 0.9;
  Operand beta2 = 0.999;
  Operand eps = 1e-8;
  Operand weight_decay = 1e-2;          ///< Shrinks the parameters by this times the learning rate.
  std::vector<std::string> no_decay{};  ///< As in `SgdOptions`.
  LAMINA_FIELDS(learning_rate, beta1, beta2, eps, weight_decay, no_decay);
};

/// What `sgd_step` takes and gives.
template <class Params>
struct SgdState {
  Params params;
  Params velocity;  ///< The sum of the gradients, each scaled down by the momentum at every later step.
  LAMINA_FIELDS(params, velocity);
};

/// What `adam_step` and `adamw_step` take and give.
template <class Params>
struct AdamState {
  Params params;
  Params first_moment;   ///< The running average of the gradients.
  Params second_moment;  ///< That of their squares.
  Tensor steps;          ///< How many were taken. It is float64, since `grad` refuses a tree with integers.
  LAMINA_FIELDS(params, first_moment, second_moment, steps);
};

namespace internal {

void zero_leaves(const char* name, const FlatTree& params);

template <class Params>
Params zeroed(const char* name, Params params) {
  static_assert(contains_tensor<Params>(), "lamina: an optimiser needs parameters that hold tensors.");
  zero_leaves(name, FlatTree::of(params));
  return params;
}

template <class Params, class Gradients>
FlatTree gradient_leaves(const Gradients& gradients) {
  static_assert(std::same_as<Gradients, Params>,
                "lamina: the gradients must have the type of the parameters in the state of the optimiser.");
  return FlatTree::of(gradients);
}

struct AdamLeaves {
  template <class Params>
  explicit AdamLeaves(AdamState<Params>& state)
      : params(FlatTree::of(state.params)),
        first_moment(FlatTree::of(state.first_moment)),
        second_moment(FlatTree::of(state.second_moment)),
        steps(state.steps) {}

  FlatTree params, first_moment, second_moment;
  Tensor& steps;
};

void run_sgd(const FlatTree& params, const FlatTree& velocity, const FlatTree& gradients, const SgdOptions& options);
void run_adam(const AdamLeaves& state, const FlatTree& gradients, const AdamOptions& options);
void run_adamw(const AdamLeaves& state, const FlatTree& gradients, const AdamWOptions& options);

}  // namespace internal

/// The state before the first `sgd_step`.
template <class Params>
SgdState<Params> sgd_init(Params params) {
  Params velocity = internal::zeroed("sgd_init", params);
  return {std::move(params), std::move(velocity)};
}

/// The state after a step of gradient descent with momentum.
template <class Params, class Gradients = Params>
[[nodiscard]] SgdState<Params> sgd_step(SgdState<Params> state, const Gradients& gradients,
                                        const SgdOptions& options = {}) {
  using internal::FlatTree;
  internal::run_sgd(FlatTree::of(state.params), FlatTree::of(state.velocity),
                    internal::gradient_leaves<Params>(gradients), options);
  return state;
}

/// The state before the first `adam_step` or `adamw_step`.
template <class Params>
AdamState<Params> adam_init(Params params) {
  const Params moment = internal::zeroed("adam_init", params);
  return {std::move(params), moment, moment, zeros({}, kFloat64)};
}

/// The state after a step of Adam. Its derivatives are finite where a gradient is 0.
template <class Params, class Gradients = Params>
[[nodiscard]] AdamState<Params> adam_step(AdamState<Params> state, const Gradients& gradients,
                                          const AdamOptions& options = {}) {
  internal::run_adam(internal::AdamLeaves(state), internal::gradient_leaves<Params>(gradients), options);
  return state;
}

/// The same, but the weight decay bypasses the moments.
template <class Params, class Gradients = Params>
[[nodiscard]] AdamState<Params> adamw_step(AdamState<Params> state, const Gradients& gradients,
                                           const AdamWOptions& options = {}) {
  internal::run_adamw(internal::AdamLeaves(state), internal::gradient_leaves<Params>(gradients), options);
  return state;
}

}  // namespace lamina
