#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>
#include <vector>

// Reading one image [channels, ...], or a batch of them, between its pixels.
namespace lamina {

/// How `interpolate` reads between pixels.
using InterpolateMode = OneOf<kNearest, kNearestExact, kLinear, kBilinear, kBicubic, kTrilinear, kArea>;

/// Give either `size` or `scale_factor`, with an entry for each spatial dim or one for all.
struct InterpolateOptions {
  Shape size{};
  std::vector<double> scale_factor{};
  InterpolateMode mode = kNearest;
  /// For the linear and cubic modes: whether the corner pixels' centres stay in place, rather than their outer edges.
  std::optional<bool> align_corners{};
  std::optional<Dim> channel_dim{};  ///< 0 for one image, and 1 for a batch.
  LAMINA_FIELDS(size, scale_factor, mode, align_corners, channel_dim);
};

/// Resizes 1 to 3 spatial dims. The mode or the number of entries tells how many. If neither does, as with `kNearest`
/// and one entry, `channel_dim` does, and by default an input of 3 or more dims is a batch.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// How `grid_sample` reads between pixels. In a volume, `kBilinear` is trilinear.
using GridSampleMode = OneOf<kBilinear, kNearest, kBicubic>;

/// What `grid_sample` reads outside the image.
using GridSamplePaddingMode = OneOf<kZeros, kBorder, kReflection>;

struct GridSampleOptions {
  GridSampleMode mode = kBilinear;
  GridSamplePaddingMode padding_mode = kZeros;
  bool align_corners = false;  ///< Whether -1 and 1 are the corner pixels' centres, rather than their outer edges.
  LAMINA_FIELDS(mode, padding_mode, align_corners);
};

/// `x` at the points of `grid`, which is [batch, height, width, 2] or [batch, depth, height, width, 3], without the
/// batch for one image. A point is (x, y) or (x, y, z), and the image spans -1 to 1.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

namespace internal {

/// `interpolate`, with PyTorch's reading of three dims even inside `vmap`.
Tensor interpolate_as_pytorch(const Tensor& x, const InterpolateOptions& options);

template <>
inline constexpr auto kTagged<GridSampleOptions> = &GridSampleOptions::mode;

}  // namespace internal
}  // namespace lamina
