#include <lamina/tensor/nn/activation.h>
#include <lamina/tensor/nn/convolution.h>
#include <lamina/tensor/nn/elementwise_loss.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/nn/loss.h>
#include <lamina/tensor/nn/normalization.h>
#include <lamina/tensor/nn/padding.h>
#include <lamina/tensor/nn/pooling.h>
#include <lamina/tensor/nn/recurrent.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

template <>
struct Boxing<ConvPadding> {
  using Named = Boxing<ConvPadding::Named>;

  static schema::Type type() { return schema::Type::union_of({Boxing<Shape>::type(), Named::type()}); }
  static ConvPadding unbox(const Argument& argument) {
    if (argument.value->kind() == schema::Kind::kStr) return Named::unbox(argument);
    return Boxing<Shape>::unbox(argument);
  }
  static schema::Value box(const ConvPadding& padding) {
    return padding.is_same() ? Named::box(kSame) : Boxing<Shape>::box(padding.sizes());
  }
};

namespace {

using MaybeTensor = std::optional<Tensor>;

/// Calls by name come from code that was written for PyTorch, where dim 1 holds the channels even inside `vmap`.
template <class Options>
Options with_pytorch_channels(Options options, const Tensor& x) {
  if (!options.channel_dim && x.dim() == 3) options.channel_dim = 1;
  return options;
}

Tensor group_norm_by_name(const Tensor& x, int64_t groups, const MaybeTensor& weight = {}, const MaybeTensor& bias = {},
                          double eps = GroupNormOptions().eps, std::optional<Dim> channel_dim = {}) {
  return group_norm(x, groups, weight, bias,
                    with_pytorch_channels<GroupNormOptions>({.eps = eps, .channel_dim = channel_dim}, x));
}

NormResult batch_norm_by_name(const Tensor& x, const MaybeTensor& running_mean, const MaybeTensor& running_var,
                              const MaybeTensor& weight = {}, const MaybeTensor& bias = {},
                              const BatchNormOptions& options = {}) {
  return batch_norm(x, running_mean, running_var, weight, bias, with_pytorch_channels(options, x));
}

NormResult instance_norm_by_name(const Tensor& x, const MaybeTensor& running_mean = {},
                                 const MaybeTensor& running_var = {}, const MaybeTensor& weight = {},
                                 const MaybeTensor& bias = {}, const InstanceNormOptions& options = {}) {
  return instance_norm(x, running_mean, running_var, weight, bias, with_pytorch_channels(options, x));
}

}  // namespace

void add_nn_schemas(Registry& registry) {
  LAMINA_SCHEMA(linear, "input, weight, bias");
#define LAMINA_WINDOWED(axes)                                              \
  LAMINA_SCHEMA(conv##axes##d, "input, weight, bias, **");                 \
  LAMINA_SCHEMA(conv_transpose##axes##d, "input, weight, bias, **");       \
  LAMINA_SCHEMA(max_pool##axes##d, "input, kernel_size, **");              \
  LAMINA_SCHEMA(max_pool##axes##d_with_indices, "input, kernel_size, **"); \
  LAMINA_SCHEMA(avg_pool##axes##d, "input, kernel_size, **");              \
  LAMINA_SCHEMA(adaptive_avg_pool##axes##d, "input, output_size")
  LAMINA_WINDOWED(1);
  LAMINA_WINDOWED(2);
  LAMINA_WINDOWED(3);
#undef LAMINA_WINDOWED
  LAMINA_SCHEMA(pad, "input, pad, **");

  LAMINA_SCHEMA(layer_norm, "input, normalized_shape, weight, bias, eps");
  LAMINA_SCHEMA(rms_norm, "input, normalized_shape, weight, eps");
  LAMINA_SCHEMA_NAMED("group_norm", group_norm_by_name, "input, num_groups, weight, bias, eps=1e-05, channel_dim");
  LAMINA_SCHEMA_NAMED("batch_norm", batch_norm_by_name, "input, running_mean, running_var, weight, bias, **");
  LAMINA_SCHEMA_NAMED("instance_norm", instance_norm_by_name, "input, running_mean, running_var, weight, bias, **");

  LAMINA_SCHEMA(gelu, "input, approximate");
  LAMINA_SCHEMA(mish, "input");
  LAMINA_SCHEMA(leaky_relu, "input, negative_slope");
  LAMINA_SCHEMA(elu, "input, alpha");
  LAMINA_SCHEMA(softplus, "input, beta=1.0, threshold");
  LAMINA_SCHEMA(activate, "input, activation");

  LAMINA_SCHEMA(rnn_tanh_cell, "input, hx, w_ih, w_hh, b_ih, b_hh");
  LAMINA_SCHEMA(rnn_relu_cell, "input, hx, w_ih, w_hh, b_ih, b_hh");
  LAMINA_SCHEMA(gru_cell, "input, hx, w_ih, w_hh, b_ih, b_hh");
  LAMINA_SCHEMA(lstm_cell, "input, hx, w_ih, w_hh, b_ih, b_hh");
  LAMINA_SCHEMA(rnn, "mode, input, weights, hx, **");

  LAMINA_SCHEMA(cross_entropy, "input, target, **");
  LAMINA_SCHEMA(nll_loss, "input, target, **");
  LAMINA_SCHEMA(mse_loss, "input, target, **");
  LAMINA_SCHEMA(l1_loss, "input, target, **");
  LAMINA_SCHEMA(smooth_l1_loss, "input, target, **");
  LAMINA_SCHEMA(huber_loss, "input, target, **");
  LAMINA_SCHEMA(binary_cross_entropy, "input, target, **");
  LAMINA_SCHEMA(binary_cross_entropy_with_logits, "input, target, **");
  LAMINA_SCHEMA(kl_div, "input, target, **");
}

}  // namespace lamina::internal
