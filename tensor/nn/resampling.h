#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>
#include <vector>

// Reading one image [channels, ...], or a batch of them, between its pixels.
namespace lamina {

using InterpolationMode = OneOf<kNearest, kNearestExact, kLinear, kBilinear, kBicubic, kTrilinear, kArea>;

/// Give either `size` or `scale_factor`, with an entry for each spatial dim or one for all.
struct InterpolateOptions {
  Shape size{};
  std::vector<double> scale_factor{};
  InterpolationMode mode = kNearest;
  /// For the linear and cubic modes: whether the corner pixels' centres stay in place, rather than their outer edges.
  std::optional<bool> align_corners{};
  LAMINA_FIELDS(size, scale_factor, mode, align_corners);
};

/// Resizes 1 to 3 spatial dims. The mode or the number of entries tells how many. If neither does, as with `kNearest`
/// and one entry, an input of 3 or more dims is a batch.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

struct GridSampleOptions {
  OneOf<kBilinear, kNearest, kBicubic> mode = kBilinear;  ///< In a volume, `kBilinear` is trilinear.
  OneOf<kZeros, kBorder, kReflection> padding_mode = kZeros;
  bool align_corners = false;  ///< Whether -1 and 1 are the corner pixels' centres, rather than their outer edges.
  LAMINA_FIELDS(mode, padding_mode, align_corners);
  static constexpr auto kTagged = &GridSampleOptions::mode;
};

/// `x` at the points of `grid`, which is [batch, height, width, 2] or [batch, depth, height, width, 3], without the
/// batch for one image. A point is (x, y) or (x, y, z), and the image spans -1 to 1.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace lamina
