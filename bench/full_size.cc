// Models of the size that people train, named job/model/how as in peers/targets.json.
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;
using Params = std::map<std::string, Tensor>;

/// A loss for one example, with what it is trained on.
struct Training {
  std::function<Tensor(const Params&, const Tensor&, const Tensor&)> loss;
  Params params;
  Tensor inputs, labels;
};

Tensor draw_weight(Stream& stream, const Shape& shape) {
  const int64_t fan_in = internal::numel_of(shape) / shape[0];
  return stream.uniform(shape, 1 / std::sqrt(static_cast<double>(fan_in)));
}

void add_scale_and_shift(Params& params, const std::string& name, int64_t width) {
  params[name + "w"] = ones({width});
  params[name + "b"] = zeros({width});
}

namespace gpt2 {

constexpr int64_t kVocabulary = 50257, kTokens = 128, kWidth = 768, kHeads = 12, kRank = 8, kBatch = 8;
constexpr std::array kBlocks = {"0", "1", "2", "3"};

Tensor loss(const Params& p, const Params& adapters, const Tensor& ids, const Tensor& labels) {
  const auto normed = [&](const std::string& name, const Tensor& x) {
    return layer_norm(x, {kWidth}, p.at(name + "w"), p.at(name + "b"));
  };
  const auto layer = [&](const std::string& name, const Tensor& x) {
    return linear(x, p.at(name + "w"), p.at(name + "b"));
  };
  Tensor h = embedding(ids, p.at("tokens")) + embedding(arange(kTokens, kInt64), p.at("positions"));
  for (const std::string block : kBlocks) {
    const Tensor x = normed(block + "n1", h);
    Tensor qkv = layer(block + "qkv", x);
    if (!adapters.empty()) qkv += linear(linear(x, adapters.at(block + "a")), adapters.at(block + "b"));
    const std::vector<Tensor> parts = unbind(permute(reshape(qkv, {kTokens, 3, kHeads, -1}), {1, 2, 0, 3}));
    const Tensor attended = scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, {.is_causal = true});
    h += layer(block + "proj", flatten(transpose(attended, 0, 1), 1));
    h += layer(block + "down", gelu(layer(block + "up", normed(block + "n2", h)), kTanh));
  }
  return cross_entropy(linear(normed("n", h), p.at("head")), labels);
}

Training draw(bool is_adapted) {
  Stream stream;
  Params base;
  Params adapters;
  const auto add_layer = [&](const std::string& name, int64_t out, int64_t in) {
    base[name + "w"] = draw_weight(stream, {out, in});
    base[name + "b"] = zeros({out});
  };
  base["tokens"] = draw_weight(stream, {kVocabulary, kWidth});
  base["positions"] = draw_weight(stream, {kTokens, kWidth});
  for (const std::string block : kBlocks) {
    add_scale_and_shift(base, block + "n1", kWidth);
    add_layer(block + "qkv", 3 * kWidth, kWidth);
    add_layer(block + "proj", kWidth, kWidth);
    add_scale_and_shift(base, block + "n2", kWidth);
    add_layer(block + "up", 4 * kWidth, kWidth);
    add_layer(block + "down", kWidth, 4 * kWidth);
    if (!is_adapted) continue;
    adapters[block + "a"] = draw_weight(stream, {kRank, kWidth});
    adapters[block + "b"] = draw_weight(stream, {3 * kWidth, kRank});
  }
  add_scale_and_shift(base, "n", kWidth);
  base["head"] = draw_weight(stream, {kVocabulary, kWidth});
  const Tensor ids = stream.integers({kBatch, kTokens}, kVocabulary);
  const Tensor labels = stream.integers({kBatch, kTokens}, kVocabulary);
  if (is_adapted)
    return {[=](const Params& p, auto&... data) { return loss(base, p, data...); }, adapters, ids, labels};
  return {[](const Params& p, auto&... data) { return loss(p, {}, data...); }, base, ids, labels};
}

}  // namespace gpt2

namespace resnet18 {

constexpr std::array<int64_t, 9> kWidths = {64, 64, 64, 128, 128, 256, 256, 512, 512};
constexpr int64_t kGroups = 32, kClasses = 10, kBatch = 32;

Tensor loss(const Params& p, const Tensor& image, const Tensor& label) {
  const auto layer = [&](const std::string& name, const Tensor& x, int64_t stride) {
    const Tensor y = conv2d(x, p.at(name), {}, {.stride = stride, .padding = p.at(name).size(-1) / 2});
    return group_norm(y[kNewAxis], kGroups, p.at(name + "w"), p.at(name + "b"))[0];
  };
  Tensor h = relu(layer("stem", image, 1));
  for (size_t i = 0; i + 1 < kWidths.size(); ++i) {
    const std::string block = std::to_string(i);
    const int64_t stride = kWidths[i + 1] / kWidths[i];
    const Tensor change = layer(block + "second", relu(layer(block + "first", h, stride)), 1);
    h = relu(change + (stride == 1 ? h : layer(block + "shortcut", h, stride)));
  }
  return cross_entropy(linear(mean(h, {1, 2}), p.at("fc"), p.at("fcb")), label);
}

Training draw() {
  Stream stream;
  Params params;
  const auto add_layer = [&](const std::string& name, int64_t in, int64_t out, int64_t side) {
    params[name] = draw_weight(stream, {out, in, side, side});
    add_scale_and_shift(params, name, out);
  };
  add_layer("stem", 3, kWidths[0], 3);
  for (size_t i = 0; i + 1 < kWidths.size(); ++i) {
    const std::string block = std::to_string(i);
    add_layer(block + "first", kWidths[i], kWidths[i + 1], 3);
    add_layer(block + "second", kWidths[i + 1], kWidths[i + 1], 3);
    if (kWidths[i] != kWidths[i + 1]) add_layer(block + "shortcut", kWidths[i], kWidths[i + 1], 1);
  }
  params["fc"] = draw_weight(stream, {kClasses, kWidths.back()});
  params["fcb"] = zeros({kClasses});
  const Tensor images = stream.uniform({kBatch, 3, 32, 32}, 2);
  return {loss, params, images, stream.integers({kBatch}, kClasses)};
}

}  // namespace resnet18

void add_training(const std::string& name, const std::function<Training()>& draw) {
  const VmapOptions over_examples{.in_dims = {kUnmapped, 0, 0}};
  for (const Mode mode : {Mode::kCompiled, Mode::kJit}) {
    const auto time_batch_gradient = [=](benchmark::State& state) {
      const auto [loss, params, inputs, labels] = draw();
      measure_call(state, mode, grad(vmap(loss, over_examples)), params, inputs, labels);
    };
    const auto time_clipped_sum = [=](benchmark::State& state) {
      const Training training = draw();
      const auto clipped = [&](const Params& p, const Tensor& inputs, const Tensor& labels) {
        return clipped_sum(vmap(grad(training.loss), over_examples)(p, inputs, labels), 1.0);
      };
      measure_call(state, mode, clipped, training.params, training.inputs, training.labels);
    };
    add_case("batch_grad/" + name + suffix_of(mode), time_batch_gradient, benchmark::kMillisecond);
    add_case("clipped_sum/" + name + suffix_of(mode), time_clipped_sum, benchmark::kMillisecond);
  }
}

/// A whole step of Adam. The private one takes every example, so that both do the same number.
void time_step(benchmark::State& state, bool is_private) {
  const Training training = gpt2::draw(/*is_adapted=*/false);
  const auto plain = compile(grad(vmap(training.loss, {.in_dims = {kUnmapped, 0, 0}})));
  const auto noisy =
      privacy::grad(training.loss, {.noise_multiplier = 1, .sampling_rate = 1, .micro_batch_size = gpt2::kBatch});
  privacy::Accountant accountant({.epsilon = INFINITY, .delta = 1e-5});
  auto optimizer = adam_init(training.params);
  const auto step = [&] {
    const Params gradient = is_private ? noisy(accountant, optimizer.params, training.inputs, training.labels)
                                       : plain(optimizer.params, training.inputs, training.labels);
    optimizer = adam_step(std::move(optimizer), gradient, {.learning_rate = 1e-6});
    return optimizer.steps;
  };
  measure(state, step);
}

void time_projection(benchmark::State& state) {
  const Training training = gpt2::draw(/*is_adapted=*/false);
  const attribution::Projection projection(training.params, {.length = 4096});
  const std::tuple data(training.inputs, training.labels);
  measure(state, [&] { return attribution::project_gradients(training.loss, training.params, data, projection); });
}

}  // namespace

void add_full_size_cases() {
  add_training("gpt2", [] { return gpt2::draw(/*is_adapted=*/false); });
  add_training("gpt2_lora", [] { return gpt2::draw(/*is_adapted=*/true); });
  add_training("resnet18", resnet18::draw);
  add_case("projection/gpt2", time_projection, benchmark::kMillisecond);
  for (const bool is_private : {false, true}) {
    add_case(
        is_private ? "step/gpt2/private" : "step/gpt2/plain",
        [=](benchmark::State& state) { time_step(state, is_private); }, benchmark::kMillisecond);
  }
}

}  // namespace bench
