#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/normalization.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cfloat>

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
  const Tensor average = mean(x, dims, /*keepdim=*/true);
  const Tensor centred = x - average;
  const Tensor variance = mean(square(centred), dims, /*keepdim=*/true);
  state.output = affine(centred * rsqrt(variance + options.eps), weight, bias, channels, trailing);
  if (!state.running_mean || x.numel() == 0) return state;

  const auto moved = [&](const Optional& old, const Tensor& seen) {
    return flatten(detach(lerp(running(old), mean(seen, 0), options.momentum))).to(old.value().dtype());
  };
  state.running_mean = moved(state.running_mean, average);
  state.running_var =
      moved(state.running_var, variance * (static_cast<double>(count) / static_cast<double>(count - 1)));
  return state;
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Optional& weight, const Optional& bias,
                  double eps) {
  const Call call("layer_norm");
  return affine(standardized(x, first_normalized_dim(x, normalized_shape), eps), weight, bias, normalized_shape, 0);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Optional& weight, std::optional<double> eps) {
  const Call call("rms_norm");
  const Tensor power = mean(square(x), dim_range(first_normalized_dim(x, normalized_shape), x.dim()), /*keepdim=*/true);
  return affine(x * rsqrt(power + eps.value_or(x.dtype() == kFloat32 ? FLT_EPSILON : DBL_EPSILON)), weight, {},
                normalized_shape, 0);
}

Tensor group_norm(const Tensor& x, int64_t groups, const Optional& weight, const Optional& bias, double eps) {
  const Call call("group_norm");
  const int64_t channels = channels_of(x);
  if (groups < 1 || channels % groups != 0) fail(channels, " channels do not make ", groups, " equal groups.");
  Tensor y = reshape(standardized(unflatten(x, 1, {groups, channels / groups}), 2, eps), x.shape());
  return affine(std::move(y), weight, bias, channels, x.dim() - 2);
}

NormResult batch_norm(const Tensor& x, const Optional& running_mean, const Optional& running_var,
                      const Optional& weight, const Optional& bias, const BatchNormOptions& options) {
  const Call call("batch_norm");
  return channel_norm(x, {{}, running_mean, running_var}, weight, bias, options, /*over_batch=*/true);
}

NormResult instance_norm(const Tensor& x, const Optional& running_mean, const Optional& running_var,
                         const Optional& weight, const Optional& bias, const InstanceNormOptions& options) {
  const Call call("instance_norm");
  return channel_norm(x, {{}, running_mean, running_var}, weight, bias,
                      {options.use_input_stats, options.momentum, options.eps}, /*over_batch=*/false);
}

}  // namespace lamina
