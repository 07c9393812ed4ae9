#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/optim/hyperparameter.h>
#include <lamina/transforms/optim/optimizers.h>
#include <lamina/transforms/tree/leaf_checks.h>

#include <optional>

namespace lamina::internal {
namespace {

void check_fits_params(const FlatTree& params, const FlatTree& other, const char* name) {
  check_same_shapes(params, "params", other, name);
  check_floating_leaves(other, name);
}

void check_trainable(const FlatTree& params) {
  check_floating_leaves(params, "params");
  for (size_t leaf = 0; leaf < params.size(); ++leaf) {
    if (!is_half(params[leaf].dtype())) continue;
    fail(params.name_leaf("params", leaf), " is ", params[leaf].dtype(),
         ", in which small steps would be rounded away. Train float32 parameters, and convert them inside the loss.");
  }
}

/// The weight decay, unless it is the number 0. A tensor that is 0 still has a derivative.
std::optional<Tensor> decay_of(const Operand& weight_decay) {
  if (weight_decay.scalar() && weight_decay.scalar()->as<double>() == 0) return std::nullopt;
  return hyperparameter(weight_decay, "weight_decay", kNotNegative);
}

/// `x` times a 0-d `factor`, in the dtype of `x` even if that is 0-d too.
Tensor scaled(Tensor x, const Tensor& factor) {
  const DType dtype = x.dtype();
  return std::move(x) * factor.to(dtype);
}

Tensor with_decay(const Tensor& gradient, const Tensor& param, const std::optional<Tensor>& decay) {
  return decay ? gradient.to(param.dtype()) + scaled(param, *decay) : gradient.to(param.dtype());
}

void adam_update(const AdamLeaves& state, const FlatTree& gradients, const AdamOptions& options, bool decoupled) {
  check_trainable(state.params);
  check_fits_params(state.params, state.first_moment, "first_moment");
  check_fits_params(state.params, state.second_moment, "second_moment");
  check_fits_params(state.params, gradients, "gradients");
  if (state.steps.dim() != 0) {
    fail("steps must be 0-d, but has shape ", state.steps.shape(), ". Use vmap to step a stack of states.");
  }
  const Tensor rate = hyperparameter(options.learning_rate, "learning_rate", kNotNegative);
  const Tensor beta1 = hyperparameter(options.beta1, "beta1", kDecayRate);
  const Tensor beta2 = hyperparameter(options.beta2, "beta2", kDecayRate);
  const Tensor eps = hyperparameter(options.eps, "eps", kNotNegative);
  const std::optional<Tensor> decay = decay_of(options.weight_decay);

  state.steps += 1;
  const Tensor step_size = rate / (1 - pow(beta1, state.steps));
  const Tensor root_correction = rsqrt(1 - pow(beta2, state.steps));
  for (size_t leaf = 0; leaf < gradients.size(); ++leaf) {
    Tensor& param = state.params[leaf];
    Tensor& first = state.first_moment[leaf];
    Tensor& second = state.second_moment[leaf];
    const Tensor gradient = with_decay(gradients[leaf], param, decoupled ? std::nullopt : decay);
    if (decoupled && decay) param = scaled(std::move(param), 1 - rate * *decay);
    first = scaled(std::move(first), beta1) + scaled(gradient, 1 - beta1);
    second = scaled(std::move(second), beta2) + scaled(gradient, 1 - beta2) * gradient;
    // The infinite slope of a plain square root at 0 would make the step's derivatives NaN.
    Tensor divisor = scaled(power_flat_at_zero(second, 0.5), root_correction) + eps.to(param.dtype());
    param -= scaled(first / std::move(divisor), step_size);
  }
}

}  // namespace

void zero_leaves(const char* name, const FlatTree& params) {
  const Call call(name);
  check_trainable(params);
  for (size_t leaf = 0; leaf < params.size(); ++leaf) params[leaf] = zeros_like(params[leaf]);
}

void run_sgd(const FlatTree& params, const FlatTree& velocity, const FlatTree& gradients, const SgdOptions& options) {
  const Call call("sgd_step");
  check_trainable(params);
  check_fits_params(params, velocity, "velocity");
  check_fits_params(params, gradients, "gradients");
  const Tensor rate = hyperparameter(options.learning_rate, "learning_rate", kNotNegative);
  const Tensor momentum = hyperparameter(options.momentum, "momentum", kNotNegative);
  const std::optional<Tensor> decay = decay_of(options.weight_decay);

  for (size_t leaf = 0; leaf < params.size(); ++leaf) {
    const Tensor gradient = with_decay(gradients[leaf], params[leaf], decay);
    velocity[leaf] = scaled(std::move(velocity[leaf]), momentum) + gradient;
    params[leaf] -= scaled(options.nesterov ? gradient + scaled(velocity[leaf], momentum) : velocity[leaf], rate);
  }
}

void run_adam(const AdamLeaves& state, const FlatTree& gradients, const AdamOptions& options) {
  const Call call("adam_step");
  adam_update(state, gradients, options, /*decoupled=*/false);
}

void run_adamw(const AdamLeaves& state, const FlatTree& gradients, const AdamWOptions& options) {
  const Call call("adamw_step");
  adam_update(state, gradients,
              {options.learning_rate, options.beta1, options.beta2, options.eps, options.weight_decay},
              /*decoupled=*/true);
}

}  // namespace lamina::internal
