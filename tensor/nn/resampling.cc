#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/pooling.h>
#include <lamina/tensor/nn/resampling.h>
#include <lamina/tensor/nn/sliding.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>

#include <algorithm>
#include <span>

namespace lamina {

using namespace internal;

namespace {

/// Pixels along one dim, and their shares in the result.
struct Tap {
  Tensor pixel;
  Tensor weight;
};

/// The pixels around each `position`, some of which may be outside the image.
std::vector<Tap> taps_around(const Tensor& position, bool cubic) {
  const Tensor left = floor(detach(position));
  const Tensor t = position - left;
  if (!cubic) return {{left, 1 - t}, {left + 1, t}};
  // Keys' cubic convolution kernel, at distances up to 1 and from 1 to 2.
  constexpr double kA = -0.75;
  const auto inner = [](const Tensor& d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
  const auto outer = [](const Tensor& d) { return kA * (((d - 5) * d + 8) * d - 4); };
  return {{left - 1, outer(1 + t)}, {left, inner(t)}, {left + 1, inner(1 - t)}, {left + 2, outer(2 - t)}};
}

/// The sum of `term(tap)` over `taps`.
template <class Term>
Tensor sum_over(std::span<const Tap> taps, const Term& term) {
  Tensor total = term(taps.front());
  for (const Tap& tap : taps.subspan(1)) total += term(tap);
  return total;
}

Tensor nonempty_images(const Tensor& x, int axes) {
  Tensor images = as_image_batch(x, axes);
  for (int dim = 2; dim < images.dim(); ++dim) {
    if (images.size(dim) == 0) fail("there are no pixels to read in shape ", x.shape(), ".");
  }
  return images;
}

bool picks_pixels(InterpolationMode mode) { return mode == kNearest || mode == kNearestExact; }

int count_axes(const Tensor& x, const InterpolateOptions& options) {
  if (options.mode == kLinear) return 1;
  if (options.mode == kBilinear || options.mode == kBicubic) return 2;
  if (options.mode == kTrilinear) return 3;
  const int entries = static_cast<int>(std::max(options.size.size(), options.scale_factor.size()));
  const int axes = entries > 1 ? entries : std::max(x.dim() - 2, 1);
  if (axes > 3) fail("resizes 1 to 3 dims, but got ", axes, " for shape ", x.shape(), ".");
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

/// `position`, moved into an image of `size` pixels unless the padding is zeros.
Tensor padded(Tensor position, int64_t size, const GridSampleOptions& options) {
  if (options.padding_mode == kZeros) return position;
  const double margin = options.align_corners ? 0 : 0.5;
  const double span = static_cast<double>(size - 1) + 2 * margin;
  if (options.padding_mode == kReflection && span > 0) {
    position = span - abs(remainder(position + margin, 2 * span) - span) - margin;
  }
  // Unlike `clamp`, this has derivative 0 on the border itself, as PyTorch's grid_sample has.
  return where(position <= 0, 0, where(position >= size - 1, size - 1, position));
}

constexpr int64_t kOutside = -1;

/// One dim of the images, and the taps that a grid reads along it. Their pixels are indices, or `kOutside`.
struct GridAxis {
  int64_t size;
  std::vector<Tap> taps;
};

GridAxis grid_axis(const Tensor& coordinate, int64_t size, const GridSampleOptions& options) {
  const Tensor position = options.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  std::vector<Tap> taps;
  if (options.mode == kNearest) {
    taps = {{round(padded(detach(position), size, options)), ones({}, position.dtype())}};
  } else if (options.mode == kBilinear) {
    taps = taps_around(padded(position, size, options), /*cubic=*/false);
  } else {
    taps = taps_around(position, /*cubic=*/true);
    for (Tap& tap : taps) tap.pixel = padded(tap.pixel, size, options);
  }
  for (Tap& tap : taps)
    tap.pixel = where(logical_and(tap.pixel >= 0, tap.pixel < size), tap.pixel, kOutside).to(kInt64);
  return {size, std::move(taps)};
}

/// Blends the flat `pixels` [batch, channels, all] along `axes`. `index` is the row-major index along the earlier axes.
Tensor blend(const Tensor& pixels, std::span<const GridAxis> axes, const Tensor& index) {
  if (axes.empty()) return apply_primitive(Gather{2, {.skipped = {.enabled = true, .value = kOutside}}}, pixels, index);
  return sum_over(axes.front().taps, [&](const Tap& tap) {
    const Tensor next = where(minimum(index, tap.pixel) < 0, kOutside, index * axes.front().size + tap.pixel);
    return blend(pixels, axes.subspan(1), next) * tap.weight;
  });
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const Call call("interpolate");
  if (options.size.empty() == options.scale_factor.empty()) fail("needs either size or scale_factor, and not both.");
  if (options.align_corners && (picks_pixels(options.mode) || options.mode == kArea)) {
    fail("align_corners is for the linear and cubic modes, but the mode is ", to_string(options.mode), ".");
  }
  if (!picks_pixels(options.mode)) check_floating(x);
  const int axes = count_axes(x, options);
  Tensor images = nonempty_images(x, axes);
  const Shape sizes = output_sizes(images, options);
  if (options.mode == kArea) {
    return (axes == 1 ? adaptive_avg_pool1d : axes == 2 ? adaptive_avg_pool2d : adaptive_avg_pool3d)(x, sizes);
  }
  for (int axis = axes - 1; axis >= 0; --axis) images = resize(images, axis + 2, sizes[axis], options);
  return like_images(images, x);
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const Call call("grid_sample");
  check_floating(x);
  check_floating(grid, "the grid");
  if (grid.dim() == 0 || grid.size(-1) < 2 || grid.size(-1) > 3) {
    fail("the grid's last dim must hold 2 or 3 coordinates, but its shape is ", grid.shape(), ".");
  }
  const int rank = static_cast<int>(grid.size(-1));
  if (rank == 3 && options.mode == kBicubic) fail("bicubic sampling is for 2 spatial dims, but the grid has 3.");
  const Tensor images = nonempty_images(x, rank);
  const bool is_batch = x.dim() == images.dim();
  if (grid.dim() != x.dim() || (is_batch && grid.size(0) != x.size(0))) {
    fail("an input of shape ", x.shape(), " and a grid of shape ", grid.shape(), " need the same rank and batch size.");
  }
  const DType dtype = promote_types(x.dtype(), grid.dtype());
  const Tensor grids = (is_batch ? grid : unsqueeze(grid, 0)).to(dtype);
  const Tensor points = unsqueeze(flatten(grids, 1, -2), 1);
  std::vector<GridAxis> axes;
  axes.reserve(rank);
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(grid_axis(select(points, -1, rank - 1 - axis), images.size(axis + 2), options));
  }
  const Tensor samples = blend(flatten(images, 2).to(dtype), axes, zeros({}, kInt64));
  return like_images(unflatten(samples, 2, without_dim(without_dim(grids.shape(), rank + 1), 0)), x);
}

}  // namespace lamina
