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

}  // namespace bench
