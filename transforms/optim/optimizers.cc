#include <fnmatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/compile.h>
#include <lamina/transforms/optim/hyperparameter.h>
#include <lamina/transforms/optim/optimizers.h>
#include <lamina/transforms/tree/leaf_checks.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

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

/// For each parameter its weight decay, unless it is exempt or that is the number 0. A tensor that is 0 has a
/// derivative.
std::vector<std::optional<Tensor>> decays_of(const FlatTree& params, const Operand& weight_decay,
                                             const std::vector<std::string>& no_decay) {
  const bool is_zero = weight_decay.scalar() && weight_decay.scalar()->as<double>() == 0;
  std::vector<std::optional<Tensor>> decays(params.size());
  if (!is_zero) std::ranges::fill(decays, hyperparameter(weight_decay, "weight_decay", kNotNegative));
  const std::vector<std::string> paths = no_decay.empty() ? std::vector<std::string>() : params.leaf_paths();
  for (const std::string& pattern : no_decay) {
    const auto matches = [&](const std::string& path) { return fnmatch(pattern.c_str(), path.c_str(), 0) == 0; };
    if (std::ranges::none_of(paths, matches)) fail("no parameter has a path like \"", pattern, "\" of no_decay.");
    for (size_t leaf = 0; leaf < paths.size(); ++leaf) {
      if (matches(paths[leaf])) decays[leaf].reset();
    }
  }
  return decays;
}

/// Replaces `state`, which is one parameter and what goes with it, by `update` of it. For a large one, that is a single
/// pass. The parts of a complex number are updated as two real ones.
template <size_t kCount, class Update>
void update_leaf(const std::array<Tensor*, kCount>& state, const Update& update) {
  const DType dtype = state[0]->dtype();
  constexpr int64_t kFewestToFuse = 1 << 17;
  const bool fuses = state[0]->numel() >= kFewestToFuse && Interpreter::innermost() == nullptr;
  std::array<Tensor, kCount> values;
  for (size_t i = 0; i < kCount; ++i)
    values[i] = is_complex(dtype) ? as_pairs(state[i]->to(dtype)) : std::move(*state[i]);
  values = fuses ? compile(update)(std::move(values)) : update(std::move(values));
  for (size_t i = 0; i < kCount; ++i) *state[i] = from_pairs_for(dtype, values[i]);
}

/// `x` times a 0-d `factor`, in the dtype of `x` even if that is 0-d too.
Tensor scaled(Tensor x, const Tensor& factor) {
  const DType dtype = x.dtype();
  return std::move(x) * factor.to(dtype);
}

Tensor gradient_for(const Tensor& param, const Tensor& gradient) {
  return is_complex(param.dtype()) ? as_pairs(gradient.to(param.dtype())) : gradient;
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
  const auto decays = decays_of(state.params, options.weight_decay, options.no_decay);

  state.steps += 1;
  const Tensor step_size = rate / (1 - pow(beta1, state.steps));
  const Tensor root_correction = rsqrt(1 - pow(beta2, state.steps));
  for (size_t leaf = 0; leaf < gradients.size(); ++leaf) {
    const std::optional<Tensor>& decay = decays[leaf];
    const Tensor given = gradient_for(state.params[leaf], gradients[leaf]);
    const auto update = [&](std::array<Tensor, 3> own) {
      auto& [param, first, second] = own;
      const Tensor gradient = with_decay(given, param, decoupled ? std::nullopt : decay);
      if (decoupled && decay) param = scaled(std::move(param), 1 - rate * *decay);
      first = scaled(std::move(first), beta1) + scaled(gradient, 1 - beta1);
      second = scaled(std::move(second), beta2) + scaled(gradient, 1 - beta2) * gradient;
      // The infinite slope of a plain square root at 0 would make the step's derivatives NaN.
      Tensor divisor = scaled(power_flat_at_zero(second, 0.5), root_correction) + eps.to(param.dtype());
      param -= scaled(first / std::move(divisor), step_size);
      return own;
    };
    update_leaf<3>({&state.params[leaf], &state.first_moment[leaf], &state.second_moment[leaf]}, update);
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
  const auto decays = decays_of(params, options.weight_decay, options.no_decay);

  for (size_t leaf = 0; leaf < params.size(); ++leaf) {
    const Tensor given = gradient_for(params[leaf], gradients[leaf]);
    const auto update = [&](std::array<Tensor, 2> own) {
      auto& [param, speed] = own;
      const Tensor gradient = with_decay(given, param, decays[leaf]);
      speed = scaled(std::move(speed), momentum) + gradient;
      param -= scaled(options.nesterov ? gradient + scaled(speed, momentum) : speed, rate);
      return own;
    };
    update_leaf<2>({&params[leaf], &velocity[leaf]}, update);
  }
}

void run_adam(const AdamLeaves& state, const FlatTree& gradients, const AdamOptions& options) {
  const Call call("adam_step");
  adam_update(state, gradients, options, /*decoupled=*/false);
}

void run_adamw(const AdamLeaves& state, const FlatTree& gradients, const AdamWOptions& options) {
  const Call call("adamw_step");
  adam_update(
      state, gradients,
      {options.learning_rate, options.beta1, options.beta2, options.eps, options.weight_decay, options.no_decay},
      /*decoupled=*/true);
}

}  // namespace lamina::internal
