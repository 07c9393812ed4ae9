#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/nn/channels.h>
#include <lamina/tensor/nn/normalization.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <cmath>

namespace lamina {

using namespace internal;

namespace {

using Optional = std::optional<Tensor>;

/// `x` with mean 0 and variance 1 over the dims from `first` on.
Tensor standardized(const Tensor& x, int first, double eps) {
  check_floating(x);
  std::array rows = {flatten(x, first)};
  return reshape(dispatch(Standardize{first, eps}, rows).front(), x.shape());
}

struct Scaled {
  Tensor values, mean_square;
};

/// x / sqrt(mean(x²) + eps) over `dims`. It is worked out in units of about that root, in which no square overflows.
Scaled over_root_mean_square(const Tensor& x, const Dims& dims, double eps) {
  const Tensor norm = linalg::vector_norm(detach(x), 2, dims, /*keepdim=*/true);
  const double count = static_cast<double>(x.numel()) / static_cast<double>(std::max<int64_t>(norm.numel(), 1));
  const Tensor unit = clamp(norm / std::sqrt(count), std::sqrt(std::abs(eps)), 1 / smallest_normal_of(x.dtype()));
  const Tensor scaled = x / unit;
  const Tensor power = mean(square(scaled), dims, /*keepdim=*/true);
  return {scaled * rsqrt(power + eps / unit / unit), power * unit * unit};
}

/// Whether each of `parameters` has one element for each index along both of the first two dims of `x`.
bool fit_both_dims(const Tensor& x, std::initializer_list<Optional> parameters) {
  return x.dim() >= 2 && (x.size(0) == x.size(1) || std::ranges::none_of(parameters, &Optional::has_value));
}

/// `parameter`, which must have `shape`, with `trailing` more dims of size 1.
Tensor aligned(const Tensor& parameter, const char* name, const Shape& shape, int trailing) {
  check_has_shape(parameter, name, shape);
  Shape padded = shape;
  padded.resize(shape.size() + trailing, 1);
  return reshape(parameter, padded);
}

Tensor affine(Tensor y, const Optional& weight, const Optional& bias, const Shape& shape, int trailing) {
  if (weight) y *= aligned(*weight, "the weight", shape, trailing);
  if (bias) y += aligned(*bias, "the bias", shape, trailing);
  return y;
}

int first_normalized_dim(const Tensor& x, const Shape& shape) {
  const int first = x.dim() - rank_of(shape);
  if (shape.empty() || first < 0 || Shape(x.shape().begin() + first, x.shape().end()) != shape) {
    fail("shape ", x.shape(), " must end in normalized_shape, which is ", shape, ".");
  }
  return first;
}

int64_t channels_of(const Tensor& x) {
  if (x.dim() < 2) fail("needs [batch, channels, ...], but got shape ", x.shape(), ".");
  check_floating(x);
  return x.size(1);
}

/// Batch or instance norm. Without `over_batch` each example has its own statistics.
NormResult channel_norm(const Tensor& x, NormResult state, const Optional& weight, const Optional& bias,
                        const BatchNormOptions& options, bool over_batch) {
  if (is_one_example(x, options.channel_dim, fit_both_dims(x, {weight, bias, state.running_mean}))) {
    const BatchNormOptions for_batch{options.training, options.momentum, options.eps, 1};
    state = channel_norm(unsqueeze(x, 0), std::move(state), weight, bias, for_batch, over_batch);
    state.output = squeeze(state.output, 0);
    return state;
  }
  const Shape channels = channels_of(x);
  const int trailing = x.dim() - 2;
  if (state.running_mean.has_value() != state.running_var.has_value() || (!options.training && !state.running_mean)) {
    fail("needs both a running mean and a running variance, or neither while it uses the input's statistics.");
  }
  const auto running = [&](const Optional& statistic) {
    return aligned(statistic.value(), "a running statistic", channels, trailing);
  };
  if (!options.training) {
    state.output = affine((x - running(state.running_mean)) * rsqrt(running(state.running_var) + options.eps), weight,
                          bias, channels, trailing);
    return state;
  }

  Dims dims = dim_range(2, x.dim());
  if (over_batch) dims.push_back(0);
  int64_t count = 1;
  for (const int dim : dims) count *= x.size(dim);
  if (count == 1) fail("statistics need more than one value for each channel, but got shape ", x.shape(), ".");
  // These reductions follow the layout, where rows for the fused kernel would take two transposing copies.
  const auto [standard, variance] = over_root_mean_square(deviations(x, dims), dims, options.eps);
  state.output = affine(standard, weight, bias, channels, trailing);
  if (!state.running_mean || x.numel() == 0) return state;

  const auto moved = [&](const Optional& old, const Tensor& seen) {
    return flatten(detach(lerp(running(old), mean(seen, 0), options.momentum))).to(old.value().dtype());
  };
  state.running_mean = moved(state.running_mean, mean(x, dims, /*keepdim=*/true));
  state.running_var =
      moved(state.running_var, variance * (static_cast<double>(count) / static_cast<double>(count - 1)));
  return state;
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Optional& weight, const Optional& bias,
                  double eps) {
  const Call call("layer_norm");
  LAMINA_WIDEN_HALVES(layer_norm, x, normalized_shape, weight, bias, eps);
  return affine(standardized(x, first_normalized_dim(x, normalized_shape), eps), weight, bias, normalized_shape, 0);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Optional& weight, std::optional<double> eps) {
  const Call call("rms_norm");
  LAMINA_WIDEN_HALVES(rms_norm, x, normalized_shape, weight, eps);
  check_floating(x);
  const Dims dims = dim_range(first_normalized_dim(x, normalized_shape), x.dim());
  return affine(over_root_mean_square(x, dims, eps.value_or(epsilon_of(x.dtype()))).values, weight, {},
                normalized_shape, 0);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Optional& weight, const Optional& bias, Scalar eps) {
  return group_norm(x, groups, weight, bias, {.eps = eps.as<double>()});
}

Tensor group_norm(const Tensor& x, int64_t groups, const Optional& weight, const Optional& bias,
                  const GroupNormOptions& options) {
  const Call call("group_norm");
  LAMINA_WIDEN_HALVES(group_norm, x, groups, weight, bias, options);
  const bool fit_both =
      fit_both_dims(x, {weight, bias}) && groups > 0 && x.size(0) % groups == 0 && x.size(1) % groups == 0;
  if (is_one_example(x, options.channel_dim, fit_both)) {
    return squeeze(group_norm(unsqueeze(x, 0), groups, weight, bias, {.eps = options.eps, .channel_dim = 1}), 0);
  }
  const int64_t channels = channels_of(x);
  if (groups < 1 || channels % groups != 0) fail(channels, " channels do not make ", groups, " equal groups.");
  Tensor y = reshape(standardized(unflatten(x, 1, {groups, channels / groups}), 2, options.eps), x.shape());
  return affine(std::move(y), weight, bias, channels, x.dim() - 2);
}

NormResult batch_norm(const Tensor& x, const Optional& running_mean, const Optional& running_var,
                      const Optional& weight, const Optional& bias, const BatchNormOptions& options) {
  const Call call("batch_norm");
  LAMINA_WIDEN_HALVES(batch_norm, x, running_mean, running_var, weight, bias, options);
  return channel_norm(x, {{}, running_mean, running_var}, weight, bias, options, /*over_batch=*/true);
}

NormResult instance_norm(const Tensor& x, const Optional& running_mean, const Optional& running_var,
                         const Optional& weight, const Optional& bias, const InstanceNormOptions& options) {
  const Call call("instance_norm");
  LAMINA_WIDEN_HALVES(instance_norm, x, running_mean, running_var, weight, bias, options);
  return channel_norm(x, {{}, running_mean, running_var}, weight, bias,
                      {options.use_input_stats, options.momentum, options.eps, options.channel_dim},
                      /*over_batch=*/false);
}

}  // namespace lamina
