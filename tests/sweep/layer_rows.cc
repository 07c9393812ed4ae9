#include "sweep/row.h"

namespace lamina::test {
namespace {

Tensor padded_conv(const Tensors& x, ConvPaddingMode mode) {
  return conv2d(x[0], x[1], {}, {.stride = {1, 2}, .padding = {1, 2}, .padding_mode = mode});
}

/// Two layers, or one in two directions, from only two matrices, to keep the arguments few.
std::vector<RnnWeights> twice(const Tensor& w_ih, const Tensor& w_hh) { return {{w_ih, w_hh}, {w_hh, w_ih}}; }

const Rows kConvolutions = {
    {"conv1d", OP(conv1d(x[0], x[1], x[2])), {real({2, 2, 5}), real({3, 2, 2}), real({3})}},
    {"conv1d", OP(conv1d(x[0], x[1], {}, {.stride = 2, .padding = 3, .dilation = 2})), {real({2, 5}), real({3, 2, 2})}},
    {"conv1d", OP(conv1d(x[0], x[1], {}, kValid)), {real({0, 2, 4}), real({3, 2, 2})}},
    {"conv2d", OP(conv2d(x[0], x[1], x[2])), {real({2, 4, 3}), real({3, 2, 2, 2}), real({3})}},
    {"conv2d", OP(conv2d(x[0], x[1])), {real({2, 3, 2, 2}), real({2, 3, 1, 1})}},
    {"conv2d",
     OP(conv2d(x[0], x[1], {}, {.stride = {2, 3}, .padding = {1, 0}})),
     {real({2, 2, 4, 6}), real({3, 2, 3, 2})}},
    {"conv2d",
     OP(conv2d(x[0], x[1], x[2], {.dilation = {2, 1}, .groups = 2})),
     {real({2, 4, 4, 3}), real({6, 2, 2, 2}), real({6})}},
    {"conv2d", OP(conv2d(x[0], x[1], {}, {.padding = 1, .groups = 3})), {real({3, 3, 3}), real({3, 1, 3, 3})}},
    {"conv2d", OP(conv2d(x[0], x[1], {}, kSame)), {real({2, 3, 4}), real({2, 2, 2, 3})}},
    {"conv2d", OP(padded_conv(x, kReflect)), {real({2, 3, 3}), real({2, 2, 2, 3})}},
    {"conv2d", OP(padded_conv(x, kReplicate)), {real({2, 1, 2, 2}), real({2, 1, 2, 3})}},
    {"conv2d", OP(padded_conv(x, kCircular)), {real({2, 2, 3}), real({2, 2, 2, 3})}},
    {"conv3d",
     OP(conv3d(x[0], x[1], x[2], {.stride = {1, 2, 1}, .padding = {0, 1, 1}})),
     {real({2, 3, 3, 2}), real({2, 2, 2, 2, 2}), real({2})}},

    {"conv_transpose1d", OP(conv_transpose1d(x[0], x[1], x[2])), {real({2, 2, 3}), real({2, 3, 2}), real({3})}},
    {"conv_transpose1d",
     OP(conv_transpose1d(x[0], x[1], {}, {.output_padding = 1, .dilation = 2})),
     {real({2, 3}), real({2, 3, 2})}},
    {"conv_transpose2d",
     OP(conv_transpose2d(x[0], x[1], {}, {.stride = {2, 3}, .padding = {1, 0}, .output_padding = {1, 2}})),
     {real({2, 3, 2}), real({2, 2, 3, 2})}},
    {"conv_transpose2d",
     OP(conv_transpose2d(x[0], x[1], x[2], {.groups = 2, .dilation = {1, 2}})),
     {real({2, 4, 2, 2}), real({4, 3, 2, 2}), real({6})}},
    {"conv_transpose3d",
     OP(conv_transpose3d(x[0], x[1], {}, {.stride = {1, 2, 1}, .padding = {0, 1, 0}})),
     {real({2, 2, 2, 2}), real({2, 2, 2, 2, 1})}},

    {"pad", OP(pad(x[0], {1, 2, 0, 1}, {.value = 3})), {real({2, 3})}},
    {"pad", OP(pad(x[0], {-1, 2})), {integers(-3, 4, {2, 3})}},
    {"pad", OP(pad(x[0], {2, 1, 1, -1}, kReflect)), {real({2, 3, 3})}},
    {"pad", OP(pad(x[0], {3, 1}, kReplicate)), {real({2, 2})}},
    {"pad", OP(pad(x[0], {1, 3, 2, 0}, kCircular)), {real({2, 2, 3})}},
};

const Rows kPools = {
    {"max_pool1d", OP(max_pool1d(x[0], 2)), {real({2, 2, 5})}},
    {"max_pool1d", OP(max_pool1d(x[0], 2, {.stride = 1, .padding = 1, .dilation = 2})), {real({2, 5})}},
    {"max_pool2d", OP(max_pool2d(x[0], 2)), {real({2, 4, 4})}},
    {"max_pool2d", OP(max_pool2d(x[0], 2, {.stride = 1})), {real({2, 2, 3, 3})}},
    {"max_pool2d",
     OP(max_pool2d(x[0], {3, 2}, {.stride = 2, .padding = {1, 0}, .ceil_mode = true})),
     {real({2, 4, 5})}},
    {"max_pool3d", OP(max_pool3d(x[0], 2, {.stride = {1, 2, 1}})), {real({2, 3, 4, 2})}},
    {"max_pool1d_with_indices", OP(max_pool1d_with_indices(x[0], 3, {.ceil_mode = true})), {real({2, 7})}},
    {"max_pool2d_with_indices", OP(max_pool2d_with_indices(x[0], 2, {.padding = 1})), {real({2, 2, 3, 3})}},
    {"max_pool3d_with_indices", OP(max_pool3d_with_indices(x[0], 2, {.dilation = {1, 2, 1}})), {real({1, 2, 3, 4})}},

    {"avg_pool1d", OP(avg_pool1d(x[0], 3, {.stride = 2, .padding = 1})), {real({2, 2, 5})}},
    {"avg_pool2d", OP(avg_pool2d(x[0], 2)), {real({2, 4, 5})}},
    {"avg_pool2d",
     OP(avg_pool2d(x[0], 3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false})),
     {real({2, 2, 4, 3})}},
    {"avg_pool3d", OP(avg_pool3d(x[0], 2, {.stride = 1, .divisor_override = 3})), {real({2, 3, 2, 3})}},
    {"adaptive_avg_pool1d", OP(adaptive_avg_pool1d(x[0], 5)), {real({2, 2, 3})}},
    {"adaptive_avg_pool2d", OP(adaptive_avg_pool2d(x[0], {2, 3})), {real({2, 4, 5})}},
    {"adaptive_avg_pool3d", OP(adaptive_avg_pool3d(x[0], {1, 2, 2})), {real({2, 2, 3, 2})}},
};

const Rows kNormalizations = {
    {"layer_norm", OP(layer_norm(x[0], 5)), {real({5})}},
    {"layer_norm", OP(layer_norm(x[0], {2, 3}, x[1], x[2], 0.1)), {real({2, 2, 3}), real({2, 3}), real({2, 3})}},
    {"rms_norm", OP(rms_norm(x[0], 4, x[1], 1e-6)), {real({2, 4}), real({4})}},
    {"group_norm", OP(group_norm(x[0], 2, x[1], x[2])), {real({2, 4, 3}), real({4}), real({4})}},
    {"batch_norm", OP(batch_norm(x[0], x[1], x[2], x[3])), {real({2, 3}), real({3}), positive({3}), real({3})}},
    {"batch_norm",
     OP(batch_norm(x[0], {}, {}, x[1], x[2], {.training = true})),
     {real({3, 2, 2}), real({2}), real({2})}},
    {"batch_norm",
     OP(batch_norm(x[0], x[1], x[2], {}, {}, {.training = true})),
     {real({5, 2}), real({2}), positive({2})},
     kByDefinition},
    {"instance_norm",
     OP(instance_norm(x[0], {}, {}, x[1], x[2], {.channel_dim = 1})),
     {real({2, 2, 5}), real({2}), real({2})}},
    {"instance_norm",
     OP(instance_norm(x[0], x[1], x[2], {}, {}, {.channel_dim = 1})),
     {real({2, 2, 5}), real({2}), positive({2})},
     kByDefinition},
};

const Rows kActivations = {
    {"gelu", OP(gelu(x[0], kTanh)), {real({2, 3})}},           {"mish", OP(mish(x[0])), {real({2, 3})}},
    {"leaky_relu", OP(leaky_relu(x[0], 0.2)), {real({2, 3})}}, {"elu", OP(elu(x[0], 1.5)), {real({2, 3})}},
    {"softplus", OP(softplus(x[0], 2, 1)), {real({2, 3})}},    {"activate", OP(activate(x[0], kSiLU)), {real({2, 3})}},
};

const Rows kRecurrent = {
    {"rnn_tanh_cell", OP(rnn_tanh_cell(x[0], x[1], x[2], x[3])), {real({3}), real({2}), real({2, 3}), real({2, 2})}},
    {"rnn_relu_cell",
     OP(rnn_relu_cell(x[0], x[1], x[2], x[2], x[3])),
     {real({3, 2}), real({3, 2}), real({2, 2}), real({2})}},
    {"gru_cell", OP(gru_cell(x[0], x[1], x[2], x[2], {}, x[3])), {real({2}), real({2}), real({6, 2}), real({6})}},
    {"lstm_cell",
     OP(lstm_cell(x[0], {x[1], x[2]}, x[3], x[3])),
     {real({3, 2}), real({3, 2}), real({3, 2}), real({8, 2})}},
    {"rnn", OP(rnn(kGRU, x[0], twice(x[1], x[2]))), {real({2, 2}), between(-1, 1, {6, 2}), between(-1, 1, {6, 2})}},
    {"rnn",
     OP(rnn(kLSTM, x[0], twice(x[1], x[1]), RnnState{x[2], x[2]}, {.bidirectional = true, .batch_first = true})),
     {real({3, 2, 2}), between(-1, 1, {8, 2}), real({2, 3, 2})}},
};

}  // namespace
}  // namespace lamina::test
