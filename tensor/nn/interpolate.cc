#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/channels.h>
#include <lamina/tensor/nn/pooling.h>
#include <lamina/tensor/nn/resampling.h>
#include <lamina/tensor/nn/sliding.h>
#include <lamina/tensor/nn/taps.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <algorithm>
#include <array>

namespace lamina {

using namespace internal;

namespace {

bool picks_pixels(InterpolateMode mode) { return mode == kNearest || mode == kNearestExact; }

/// The number of spatial dims, if the mode or the number of entries tells it.
std::optional<int> stated_axes(const InterpolateOptions& options) {
  if (options.mode == kLinear) return 1;
  if (options.mode == kBilinear || options.mode == kBicubic) return 2;
  if (options.mode == kTrilinear) return 3;
  const int entries = static_cast<int>(std::max(options.size.size(), options.scale_factor.size()));
  return entries > 1 ? std::optional(entries) : std::nullopt;
}

int count_axes(const Tensor& x, const InterpolateOptions& options) {
  const std::optional<int> stated = stated_axes(options);
  const int spatial = x.dim() - (is_one_example(x, options.channel_dim, !stated) ? 1 : 2);
  const int axes = stated.value_or(std::max(spatial, 1));
  if (axes > 3) fail("resizes 1 to 3 dims, but got ", axes, " for shape ", x.shape(), ".");
  if (options.channel_dim && axes != spatial) {
    fail("would resize ", axes, " dims, but shape ", x.shape(), " has ", spatial, " after its channels.");
  }
  return axes;
}

double factor_for(const std::vector<double>& factors, int axis) { return factors[factors.size() == 1 ? 0 : axis]; }

Shape output_sizes(const Tensor& images, const InterpolateOptions& options) {
  const int axes = images.dim() - 2;
  if (!options.size.empty()) return for_each_axis(options.size, axes, "size", 1);
  const std::vector<double>& factors = options.scale_factor;
  if (factors.size() != 1 && std::ssize(factors) != axes) {
    fail("scale_factor needs 1 or ", axes, " entries, but has ", factors.size(), ".");
  }
  Shape sizes;
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t input = images.size(axis + 2);
    const double size = static_cast<double>(input) * factor_for(factors, axis);
    if (!(size >= 1 && size < 0x1p62)) fail("cannot scale ", input, " pixels by ", factor_for(factors, axis), ".");
    sizes.push_back(static_cast<int64_t>(size));
  }
  return sizes;
}

/// `images` with `output` pixels along `dim`.
Tensor resize(const Tensor& images, int dim, int64_t output, const InterpolateOptions& options) {
  const int64_t input = images.size(dim);
  if (output == input && options.mode != kBicubic) return images;
  const auto read = [&](const Tensor& pixel) {
    return take(images, dim, clamp(pixel, 0, input - 1).to(kInt64), /*negative=*/false);
  };
  // A given factor holds exactly, although the size was rounded down.
  const auto in_input = [&](const Tensor& at) {
    return options.size.empty() ? at / factor_for(options.scale_factor, dim - 2) : at * input / output;
  };
  const Tensor pixels = arange(output, kFloat64);
  if (picks_pixels(options.mode)) {
    // 33 / 1.1 falls just short of 30.
    constexpr double kPastRounding = 1 + 1e-15;
    return read(floor(in_input(options.mode == kNearest ? pixels : pixels + 0.5) * kPastRounding));
  }
  const Tensor position = options.align_corners.value_or(false)
                              ? pixels * (input - 1) / std::max<int64_t>(output - 1, 1)
                              : in_input(pixels + 0.5) - 0.5;
  return sum_over(taps_around(position, options.mode == kBicubic), [&](const Tap& tap) {
    return read(tap.pixel) * along_dim(tap.weight.to(images.dtype()), dim, images.dim());
  });
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const Call call("interpolate");
  LAMINA_WIDEN_HALVES(interpolate, x, options);
  if (options.size.empty() == options.scale_factor.empty()) fail("needs either size or scale_factor, and not both.");
  if (options.align_corners && (picks_pixels(options.mode) || options.mode == kArea)) {
    fail("align_corners is for the linear and cubic modes, but the mode is ", to_string(options.mode), ".");
  }
  if (!picks_pixels(options.mode)) check_floating(x);
  const int axes = count_axes(x, options);
  Tensor images = nonempty_images(x, axes);
  const Shape sizes = output_sizes(images, options);
  check_shape(joined({images.size(0), images.size(1)}, sizes));
  if (options.mode == kArea) {
    constexpr std::array kPools = {adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d};
    return kPools[axes - 1](x, sizes);
  }
  for (int axis = axes - 1; axis >= 0; --axis) images = resize(images, axis + 2, sizes[axis], options);
  return like_images(images, x);
}

Tensor internal::interpolate_as_pytorch(const Tensor& x, const InterpolateOptions& options) {
  InterpolateOptions settled = options;
  if (!options.channel_dim && !stated_axes(options) && x.dim() == 3) settled.channel_dim = 1;
  return interpolate(x, settled);
}

}  // namespace lamina
