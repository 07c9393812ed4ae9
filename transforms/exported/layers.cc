#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/nn/dropout.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/nn/normalization.h>
#include <lamina/tensor/nn/padding.h>
#include <lamina/tensor/nn/recurrent.h>
#include <lamina/tensor/ops/einsum.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/transforms/exported/operations.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal::exported {
namespace {

/// Only its first result, since the others are statistics to keep, or for a backward pass.
Value normalized_as(const std::string& name, Arguments& a, Renames renames = {}) {
  renames.insert({{"cudnn_enable", ""}, {"cudnn_enabled", ""}});
  if (name != "layer_norm") a.put("channel_dim", 1);
  return call_schema(name, a, renames).tensors()[0];
}

Value convolved(Arguments& a) {
  const std::string rank = std::to_string(a.peek("weight").as_tensor().dim() - 2) + "d";
  if (a.flag("transposed")) return call_schema("conv_transpose" + rank, a);
  return call_schema("conv" + rank, a, {{"output_padding", ""}});
}

/// The patches of images as columns, as `torch.nn.functional.unfold` gives them.
Tensor patches_of(Arguments& a) {
  const auto pair = [&](const char* name) {
    const Shape numbers = a.integers(name);
    if (numbers.size() != 2) fail(name, " must have two numbers.");
    return numbers;
  };
  const auto [sizes, dilations, margins, strides] =
      std::array{pair("kernel_size"), pair("dilation"), pair("padding"), pair("stride")};
  Tensor x = pad(a.self(), {margins[1], margins[1], margins[0], margins[0]});
  for (const int i : {0, 1})
    x = unfold(x, -2, (sizes[i] - 1) * dilations[i] + 1, strides[i])[{kEllipsis, Slice({}, {}, dilations[i])}];
  return flatten(flatten(movedim(x, {-2, -1}, {-4, -3}), -2, -1), -4, -2);
}

Value run_layers(RnnMode mode, Arguments& a) {
  const Tensor x = a.tensor("input");
  const std::vector<Tensor> state = a.tensors("hx");
  const std::vector<Tensor> flat = a.tensors("params");
  const size_t each = a.flag("has_biases") ? 4 : 2;
  const RnnOptions options{.bidirectional = a.flag("bidirectional"), .batch_first = a.flag("batch_first")};
  const int64_t directions = options.bidirectional ? 2 : 1;
  const int64_t layers = a.integer("num_layers");
  const double rate = a.number("dropout", 0);
  const bool is_training = a.flag("train");
  if (state.empty() || layers < 1 || layers > std::ssize(flat) || flat.size() != each * directions * layers)
    fail("expected ", each, " weights for each layer and direction. Projections are not supported.");

  Tensor output = x;
  std::vector<std::vector<Tensor>> finals(state.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    std::vector<RnnWeights> weights;
    for (auto w = flat.begin() + layer * directions * each; std::ssize(weights) < directions; w += each)
      weights.push_back(each == 4 ? RnnWeights{w[0], w[1], w[2], w[3]} : RnnWeights{w[0], w[1]});
    const auto own = [&](const Tensor& all) { return narrow(all, 0, layer * directions, directions); };
    const RnnState first{own(state[0]), state.size() > 1 ? std::optional(own(state[1])) : std::nullopt};
    const RnnResult result =
        rnn(mode, layer > 0 ? dropout(output, rate, is_training) : output, weights, first, options);
    output = result.output;
    finals[0].push_back(result.state.h);
    if (result.state.c) finals[1].push_back(*result.state.c);
  }
  std::vector<Value> results = {output};
  for (const std::vector<Tensor>& parts : finals) results.emplace_back(cat(parts));
  return Value::tuple(std::move(results));
}

Value loss_as(const std::string& name, Arguments& a) {
  const int64_t reduction = a.integer("reduction", 1);
  a.put("reduction", reduction == 0 ? "none" : reduction == 1 ? "mean" : "sum");
  return call_schema(name, a);
}

/// PyTorch finds the pixels in float32, which can round to the one before, and its models are trained with those.
Tensor nearest_pixels(Arguments& a, bool from_centres) {
  Tensor x = a.tensor(a.has("self") ? "self" : "input");
  const bool has_sizes = a.has("output_size");
  const std::vector<Value> amounts = a.take(has_sizes ? "output_size" : "scale_factors").items();
  if (std::ssize(amounts) != x.dim() - 2) fail("expected a size or a factor for each dim after the channels.");
  const auto amount = [&](int dim) { return amounts[dim - 2].as_scalar().as<double>(); };
  Shape shape = x.shape();
  for (int dim = 2; dim < x.dim(); ++dim) {
    const double size = has_sizes ? amount(dim) : static_cast<double>(shape[dim]) * amount(dim);
    if (!(size >= 1 && size < 0x1p60)) fail("cannot resize ", shape[dim], " pixels to ", size, ".");
    shape[dim] = static_cast<int64_t>(size);
  }
  // Its kernel for small images sets the factor aside if a size stays or doubles.
  const bool is_small_image = !from_centres && x.dim() == 4 && shape[2] + shape[3] <= 128;
  for (int dim = 2; dim < x.dim(); ++dim) {
    const int64_t input = x.size(dim);
    const int64_t output = shape[dim];
    const bool ignores_factor = has_sizes || (is_small_image && (output == input || output == 2 * input));
    const float step =
        ignores_factor ? static_cast<float>(input) / static_cast<float>(output) : static_cast<float>(1 / amount(dim));
    const Tensor places = (arange(output, kFloat32) + (from_centres ? 0.5 : 0.0)) * step;
    x = index_select(x, dim, minimum(places.to(kInt64), input - 1));
  }
  return x;
}

/// The first result of `batch_norm`, with or without running statistics.
Value batch_normalized(Arguments& a) {
  if (a.has("running_mean")) return normalized_as("batch_norm", a);
  a.flag("cudnn_enabled");  // Taken and ignored.
  const Tensor x = a.tensor("input");
  const BatchNormOptions options{.training = a.flag("training"),
                                 .momentum = a.number("momentum", 0.1),
                                 .eps = a.number("eps", 1e-5),
                                 .channel_dim = 1};
  return batch_norm(x, {}, {}, a.optional_tensor("weight"), a.optional_tensor("bias"), options).output;
}

void add_resampling(OperationTable& table) {
  add_as(table, "upsample_nearest1d upsample_nearest2d upsample_nearest3d",
         [](Arguments& a) { return nearest_pixels(a, /*from_centres=*/false); });
  add_as(table, "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
         [](Arguments& a) { return nearest_pixels(a, /*from_centres=*/true); });
  const Renames renames = {{"output_size", "size"}, {"scale_factors", "scale_factor"}};
  for (const auto& [names, mode] : {std::pair("upsample_linear1d", "linear"),
                                    {"upsample_bicubic2d", "bicubic"},
                                    {"upsample_bilinear2d", "bilinear"},
                                    {"upsample_trilinear3d", "trilinear"}}) {
    add_as(table, names, [renames, mode = mode](Arguments& a) {
      a.put("mode", mode);
      return call_schema("interpolate", a, renames);
    });
  }
  add_as(table, "grid_sampler grid_sampler_2d", [](Arguments& a) {
    const auto named = [&](const char* argument, const std::array<const char*, 3>& names) {
      return names[resolve_dim(saturated<int>(a.integer(argument)), 3)];
    };
    a.put("mode", named("interpolation_mode", {"bilinear", "nearest", "bicubic"}));
    a.put("padding_mode", named("padding_mode", {"zeros", "border", "reflection"}));
    return call_schema("grid_sample", a);
  });
  for (const auto& [names, mode] : {std::pair("reflection_pad1d reflection_pad2d", "reflect"),
                                    {"replication_pad1d replication_pad2d", "replicate"}})
    add_as(table, names, [mode = mode](Arguments& a) {
      a.put("mode", mode);
      return call_schema("pad", a, {{"padding", "pad"}});
    });
  add_as(table, "im2col", patches_of);
}

void add_normalizations(OperationTable& table) {
  add_namesakes(table, "rms_norm");
  for (const char* name : {"layer_norm", "group_norm", "instance_norm"})
    add_as(table, name, [=](Arguments& a) { return normalized_as(name, a); });
  add_as(table, "native_layer_norm", [](Arguments& a) { return normalized_as("layer_norm", a); });
  add_as(table, "batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training", batch_normalized);
  add_as(table, "native_group_norm", [](Arguments& a) {
    return normalized_as("group_norm", a, {{"N", ""}, {"C", ""}, {"HxW", ""}, {"group", "num_groups"}});
  });
  add_as(table, "_weight_norm", [](Arguments& a) {
    const Tensor v = a.tensor("v");
    // PyTorch takes a dim of -1 for none.
    Dims others = dim_range(0, v.dim());
    if (const int64_t dim = a.integer("dim", 0); dim != -1)
      others.erase(others.begin() + resolve_dim(saturated<int>(dim), v.dim()));
    return v * (a.tensor("g") / linalg::vector_norm(v, 2, others, /*keepdim=*/true));
  });
}

void add_dropouts(OperationTable& table) {
  add_renamed(table, "dropout", "dropout", {{"train", "training"}}, Operation::kIfNotTraining);
  add_as(table, "native_dropout",
         [](Arguments& a) { return dropout(a.tensor("input"), a.number("p", 0.5), a.flag("train", true)); });
  const auto drop_channels = [](Arguments& a) {
    const Tensor x = a.has("self") ? a.self() : a.tensor("input");
    Shape channels = {x.size(0), x.size(1)};
    channels.resize(x.dim(), 1);
    return x * dropout(ones(channels, x.dtype()), a.number("p", 0.5), a.flag("train"));
  };
  add_as(table, "feature_dropout", drop_channels, Operation::kIfNotTraining);
}

}  // namespace

void add_layers(OperationTable& table) {
  add_namesakes(
      table,
      "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d max_pool1d max_pool2d max_pool3d "
      "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices avg_pool1d avg_pool2d avg_pool3d "
      "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d scaled_dot_product_attention "
      "lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell");
  add_renamed(table, "_adaptive_avg_pool2d", "adaptive_avg_pool2d");
  add_as(table, "convolution", convolved);
  add_as(table, "embedding", [](Arguments& a) {
    // ATen has already counted a negative index from the end, and takes -1 for none.
    if (const int64_t padding = a.integer("padding_idx", -1); padding >= 0) a.put("padding_idx", padding);
    if (a.flag("scale_grad_by_freq")) fail("lamina lacks scale_grad_by_freq.");
    return call_schema("embedding", a, {{"indices", "input"}, {"sparse", ""}});
  });
  add_as(table, "bilinear", [](Arguments& a) {
    const Tensor y = einsum("...i,oij,...j->...o", {a.tensor("input1"), a.tensor("weight"), a.tensor("input2")});
    return a.has("bias") ? y + a.tensor("bias") : y;
  });
  for (const auto& [name, mode] :
       {std::pair<const char*, RnnMode>("lstm", kLSTM), {"gru", kGRU}, {"rnn_tanh", kRnnTanh}, {"rnn_relu", kRnnReLU}})
    add_as(table, name, [mode = mode](Arguments& a) { return run_layers(mode, a); });
  for (const char* name : {"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "kl_div", "binary_cross_entropy",
                           "binary_cross_entropy_with_logits"})
    add_as(table, name, [=](Arguments& a) { return loss_as(name, a); });
  add_as(table, "cross_entropy_loss", [](Arguments& a) { return loss_as("cross_entropy", a); });
  add_as(table, "nll_loss nll_loss_nd", [](Arguments& a) { return loss_as("nll_loss", a); });
  add_resampling(table);
  add_normalizations(table);
  add_dropouts(table);
}

}  // namespace lamina::internal::exported
