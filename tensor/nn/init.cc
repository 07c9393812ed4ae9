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
  return ((rand(key..., shape, computing_dtype(options.dtype)) - 0.5) * width).to(options.dtype);
}

Tensor normal(const char* name, const Shape& shape, const auto& options, const auto&... key) {
  const Call call(name);
  const double scale = deviation(shape, options);
  return (randn(key..., shape, computing_dtype(options.dtype)) * scale).to(options.dtype);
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

#define LAMINA_DEFINE(name, Options, draw)                                                        \
  Tensor name(const Shape& shape, const Options& options) { return draw(#name, shape, options); } \
  Tensor name(const Tensor& key, const Shape& shape, const Options& options) {                    \
    return draw(#name, shape, options, key);                                                      \
  }
LAMINA_DEFINE(kaiming_uniform, KaimingOptions, uniform)
LAMINA_DEFINE(kaiming_normal, KaimingOptions, normal)
LAMINA_DEFINE(xavier_uniform, XavierOptions, uniform)
LAMINA_DEFINE(xavier_normal, XavierOptions, normal)
#undef LAMINA_DEFINE

}  // namespace lamina
