#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/resampling.h>
#include <lamina/tensor/nn/sliding.h>
#include <lamina/tensor/nn/taps.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <span>

namespace lamina {

using namespace internal;

namespace {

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

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const Call call("grid_sample");
  LAMINA_WIDEN_HALVES(grid_sample, x, grid, options);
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
