// The models of peers/torch_peer.py, each written for one example.
#pragma once

#include <lamina/lamina.h>

#include <cmath>

#include "harness.h"

namespace bench {

using namespace lamina;

struct Layer {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);

  /// A weight of shape [out, in, ...], then its bias, uniform in ±1/sqrt(fan_in).
  static Layer draw(Stream& stream, const Shape& shape) {
    double fan_in = 1;
    for (size_t dim = 1; dim < shape.size(); ++dim) fan_in *= static_cast<double>(shape[dim]);
    return {stream.uniform(shape, 1 / std::sqrt(fan_in)), stream.uniform({shape[0]}, 1 / std::sqrt(fan_in))};
  }

  Tensor operator()(const Tensor& x) const { return linear(x, weight, bias); }
};

struct Tiny {
  Layer fc1, fc2;
  LAMINA_FIELDS(fc1, fc2);

  static Tiny draw(Stream& stream) { return {Layer::draw(stream, {16, 8}), Layer::draw(stream, {10, 16})}; }
  static Tensor draw_batch(Stream& stream) { return stream.uniform({16, 8}, 2); }

  Tensor operator()(const Tensor& x) const { return fc2(tanh(fc1(x))); }
};

struct Mlp {
  Layer fc1, fc2, fc3;
  LAMINA_FIELDS(fc1, fc2, fc3);

  static Mlp draw(Stream& stream) {
    return {Layer::draw(stream, {256, 784}), Layer::draw(stream, {128, 256}), Layer::draw(stream, {10, 128})};
  }
  static Tensor draw_batch(Stream& stream) { return stream.uniform({128, 784}, 2); }

  Tensor operator()(const Tensor& x) const { return fc3(relu(fc2(relu(fc1(x))))); }
};

struct Cnn {
  Layer conv1, conv2, fc1, fc2;
  LAMINA_FIELDS(conv1, conv2, fc1, fc2);

  static Cnn draw(Stream& stream) {
    return {Layer::draw(stream, {16, 1, 8, 8}), Layer::draw(stream, {32, 16, 4, 4}), Layer::draw(stream, {32, 512}),
            Layer::draw(stream, {10, 32})};
  }
  static Tensor draw_batch(Stream& stream) { return stream.uniform({256, 1, 28, 28}, 2); }

  Tensor operator()(const Tensor& image) const {
    Tensor x = max_pool2d(relu(conv2d(image, conv1.weight, conv1.bias, {.stride = 2, .padding = 3})), 2, {.stride = 1});
    x = max_pool2d(relu(conv2d(x, conv2.weight, conv2.bias, {.stride = 2})), 2, {.stride = 1});
    return fc2(relu(fc1(flatten(x))));
  }
};

struct WideCnn {
  Layer conv1, conv2, fc1, fc2;
  LAMINA_FIELDS(conv1, conv2, fc1, fc2);

  static WideCnn draw(Stream& stream) {
    return {Layer::draw(stream, {32, 1, 3, 3}), Layer::draw(stream, {64, 32, 3, 3}), Layer::draw(stream, {128, 9216}),
            Layer::draw(stream, {10, 128})};
  }
  static Tensor draw_batch(Stream& stream) { return stream.uniform({64, 1, 28, 28}, 2); }

  Tensor operator()(const Tensor& image) const {
    Tensor x = relu(conv2d(image, conv1.weight, conv1.bias));
    x = max_pool2d(relu(conv2d(x, conv2.weight, conv2.bias)), 2);
    return fc2(relu(fc1(flatten(x))));
  }
};

struct Norm {
  Tensor weight = ones({64}), bias = zeros({64});
  LAMINA_FIELDS(weight, bias);

  Tensor operator()(const Tensor& x) const { return layer_norm(x, x.size(-1), weight, bias); }
};

struct Block {
  Norm norm1, norm2;
  Layer qkv, proj, up, down;
  LAMINA_FIELDS(norm1, norm2, qkv, proj, up, down);

  static Block draw(Stream& stream) {
    return {{},
            {},
            Layer::draw(stream, {192, 64}),
            Layer::draw(stream, {64, 64}),
            Layer::draw(stream, {256, 64}),
            Layer::draw(stream, {64, 256})};
  }

  Tensor operator()(Tensor x) const {
    constexpr int kHeads = 4;
    const Tensor heads = permute(reshape(qkv(norm1(x)), {x.size(0), 3, kHeads, -1}), {1, 2, 0, 3});
    const Tensor scores = matmul(heads[0], transpose(heads[1], -2, -1)) / std::sqrt(heads.size(-1));
    x += proj(flatten(transpose(matmul(softmax(scores, -1), heads[2]), 0, 1), 1));
    return x + down(gelu(up(norm2(x))));
  }
};

struct Transformer {
  Tensor embed;
  Layer head;
  std::array<Block, 2> blocks;
  LAMINA_FIELDS(embed, head, blocks);

  static Transformer draw(Stream& stream) {
    return {stream.uniform({1000, 64}, 1), Layer::draw(stream, {10, 64}), {Block::draw(stream), Block::draw(stream)}};
  }
  static Tensor draw_batch(Stream& stream) { return stream.integers({32, 64}, 1000); }

  Tensor operator()(const Tensor& tokens) const {
    Tensor x = embed[tokens];
    for (const Block& block : blocks) x = block(x);
    return head(mean(x, 0));
  }
};

}  // namespace bench
