#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/init.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>

#include <cmath>
#include <numbers>

namespace lamina {

using namespace internal;

namespace {

/// How many inputs feed an output, and how many outputs an input feeds.
struct Fans {
  double in;
  double out;
};

Fans fans_of(const Shape& shape) {
  check_shape(shape);
  if (shape.size() < 2) fail("needs a shape [out, in, ...] of at least 2 dims, but got ", shape, ".");
  const auto kernel = static_cast<double>(numel_of(Shape(shape.begin() + 2, shape.end())));
  return {static_cast<double>(shape[1]) * kernel, static_cast<double>(shape[0]) * kernel};
}

double deviation(const Shape& shape, const KaimingOptions& options) {
  const Fans fans = fans_of(shape);
  const double gain = calculate_gain(options.nonlinearity, options.negative_slope);
  return gain / std::sqrt(options.mode == kFanIn ? fans.in : fans.out);
}

double deviation(const Shape& shape, const XavierOptions& options) {
  if (!std::isfinite(options.gain) || options.gain < 0) {
    fail("gain must be finite and not negative, but is ", options.gain, ".");
  }
  const Fans fans = fans_of(shape);
  return options.gain * std::sqrt(2 / (fans.in + fans.out));
}

Tensor uniform(const char* name, const Shape& shape, const auto& options, const auto&... key) {
  const Call call(name);
  const double width = 2 * std::numbers::sqrt3 * deviation(shape, options);
  return (rand(key..., shape, options.dtype) - 0.5) * width;
}

Tensor normal(const char* name, const Shape& shape, const auto& options, const auto&... key) {
  const Call call(name);
  const double scale = deviation(shape, options);
  return randn(key..., shape, options.dtype) * scale;
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  const Call call("calculate_gain");
  if (!std::isfinite(negative_slope)) fail("negative_slope must be finite, but is ", negative_slope, ".");
  if (nonlinearity == kTanh) return 5.0 / 3;
  if (nonlinearity == kReLU) return std::numbers::sqrt2;
  if (nonlinearity == kLeakyReLU) return std::sqrt(2 / (1 + negative_slope * negative_slope));
  if (nonlinearity == kGELU) return 1.53353044119554;
  if (nonlinearity == kSiLU) return 1.67653247033109;
  if (nonlinearity == kMish) return 1.48684758127321;
  return 1;
}

Tensor kaiming_uniform(const Shape& shape, const KaimingOptions& options) {
  return uniform("kaiming_uniform", shape, options);
}

Tensor kaiming_uniform(const Tensor& key, const Shape& shape, const KaimingOptions& options) {
  return uniform("kaiming_uniform", shape, options, key);
}

Tensor kaiming_normal(const Shape& shape, const KaimingOptions& options) {
  return normal("kaiming_normal", shape, options);
}

Tensor kaiming_normal(const Tensor& key, const Shape& shape, const KaimingOptions& options) {
  return normal("kaiming_normal", shape, options, key);
}

Tensor xavier_uniform(const Shape& shape, const XavierOptions& options) {
  return uniform("xavier_uniform", shape, options);
}

Tensor xavier_uniform(const Tensor& key, const Shape& shape, const XavierOptions& options) {
  return uniform("xavier_uniform", shape, options, key);
}

Tensor xavier_normal(const Shape& shape, const XavierOptions& options) {
  return normal("xavier_normal", shape, options);
}

Tensor xavier_normal(const Tensor& key, const Shape& shape, const XavierOptions& options) {
  return normal("xavier_normal", shape, options, key);
}

}  // namespace lamina
