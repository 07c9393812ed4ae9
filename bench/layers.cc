// Gradients of single layers in awkward shapes, where a kernel could fall off a cliff. peers/torch_layers.py has the
// same.
#include <functional>

#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;

using OneExample = std::function<Tensor(const Tensor& x, const Tensor& w)>;

/// Differentiates by the weight and the input, as for a layer inside a network.
void add_layer(const std::string& name, const Shape& batch, const Shape& weight, const OneExample& layer,
               DType dtype = kFloat32) {
  const auto loss = [layer](const Tensor& x, const Tensor& w) { return sum(square(layer(x, w))); };
  const auto add = [&](const std::string& job_name, const auto& job) {
    add_case("layer/" + name + "/" + job_name, [=](benchmark::State& state) {
      Stream stream;
      const Tensor x = stream.uniform(batch, 1, dtype);
      const Tensor w = stream.uniform(weight, 0.1, dtype);
      measure(state, [&] { return job(x, w); });
    });
  };
  const VmapOptions over_examples{.in_dims = {0, kUnmapped}};
  add("per_sample", vmap(grad<0, 1>(loss), over_examples));
  add("batch_grad", grad<0, 1>(vmap(loss, over_examples)));
}

void add_convolutions() {
  const auto conv = [](const ConvOptions& options) {
    return [options](const Tensor& x, const Tensor& w) { return conv2d(x, w, {}, options); };
  };
  add_layer("conv", {32, 32, 28, 28}, {32, 32, 3, 3}, conv({.padding = 1}));
  add_layer("conv_float64", {32, 32, 28, 28}, {32, 32, 3, 3}, conv({.padding = 1}), kFloat64);
  add_layer("conv_odd", {37, 13, 29, 31}, {27, 13, 3, 3}, conv({.padding = 1}));
  add_layer("conv_one_image", {1, 32, 160, 160}, {32, 32, 3, 3}, conv({.padding = 1}));
  add_layer("conv_strided", {32, 32, 28, 28}, {64, 32, 3, 3}, conv({.stride = 2, .padding = 1}));
  add_layer("conv_dilated", {32, 32, 28, 28}, {32, 32, 3, 3}, conv({.padding = 2, .dilation = 2}));
  add_layer("conv_pointwise", {32, 64, 28, 28}, {128, 64, 1, 1}, conv({}));
  add_layer("conv_deep", {32, 256, 4, 4}, {256, 256, 3, 3}, conv({.padding = 1}));
  add_layer("conv_grouped", {32, 64, 28, 28}, {64, 16, 3, 3}, conv({.padding = 1, .groups = 4}));
  add_layer("conv_narrow_groups", {32, 64, 28, 28}, {64, 2, 3, 3}, conv({.padding = 1, .groups = 32}));
  add_layer("conv_depthwise", {32, 64, 28, 28}, {64, 1, 3, 3}, conv({.padding = 1, .groups = 64}));
  add_layer("conv_depthwise_strided", {32, 40, 28, 28}, {80, 1, 5, 5}, conv({.stride = 2, .padding = 2, .groups = 40}));
  add_layer("conv_to_one_channel", {32, 32, 28, 28}, {1, 32, 3, 3}, conv({.padding = 1}));
  add_layer("conv_stencil", {32, 1, 128, 128}, {1, 1, 3, 3}, conv({}));
  add_layer("conv_transposed", {32, 32, 14, 14}, {32, 16, 4, 4},
            [](const Tensor& x, const Tensor& w) { return conv_transpose2d(x, w, {}, {.stride = 2, .padding = 1}); });
  add_layer("conv1d", {32, 16, 1000}, {32, 16, 5}, [](const Tensor& x, const Tensor& w) { return conv1d(x, w); });
}

void add_recurrent() {
  // Written with cells, as a user's own recurrence would be.
  add_layer("lstm", {32, 32, 128}, {2, 512, 128}, [](const Tensor& x, const Tensor& w) {
    const std::vector<Tensor> weights = unbind(w, 0);
    std::pair state = {zeros({128}), zeros({128})};
    for (const Tensor& step : unbind(x, 0)) state = lstm_cell(step, state, weights[0], weights[1]);
    return state.first;
  });
  add_layer("gru", {32, 32, 128}, {2, 384, 128}, [](const Tensor& x, const Tensor& w) {
    const std::vector<Tensor> weights = unbind(w, 0);
    Tensor state = zeros({128});
    for (const Tensor& step : unbind(x, 0)) state = gru_cell(step, state, weights[0], weights[1]);
    return state;
  });
}

void add_others() {
  const auto dense = [](const Tensor& x, const Tensor& w) { return linear(x, w); };
  add_layer("linear_odd", {127, 783}, {257, 783}, dense);
  add_layer("linear_narrow", {20000, 5}, {3, 5}, dense);
  add_layer("linear_one", {1, 1024}, {1024, 1024}, dense);
  add_layer(
      "matmul_3x3", {20000, 3, 3}, {3, 3},
      [](const Tensor& x, const Tensor& w) { return matmul(transpose(x, 0, 1), x + w); }, kFloat64);
  add_layer(
      "solve_6x6", {5000, 6, 6}, {6},
      [](const Tensor& x, const Tensor& w) { return linalg::solve(x + 6 * eye(6, kFloat64), w); }, kFloat64);
  add_layer("softmax_short", {5000, 7, 5}, {5}, [](const Tensor& x, const Tensor& w) { return softmax(x * w, -1); });
  add_layer("group_norm", {32, 32, 28, 28}, {32},
            [](const Tensor& x, const Tensor& w) { return group_norm(x[kNewAxis], 8, w); });
  add_layer("pooling", {32, 3, 64, 64}, {3, 1, 1},
            [](const Tensor& x, const Tensor& w) { return avg_pool2d(max_pool2d(x * w, 2), 2); });
}

}  // namespace

void add_layer_cases() {
  add_convolutions();
  add_recurrent();
  add_others();
}

}  // namespace bench
