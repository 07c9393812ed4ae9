#include <lamina/tensor/nn/embedding.h>
#include <lamina/tensor/nn/resampling.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

/// PyTorch passes None where C++ leaves a list empty.
Tensor interpolate_with_nones(const Tensor& x, const std::optional<Shape>& size = {},
                              const std::optional<std::vector<double>>& scale_factor = {},
                              InterpolateMode mode = kNearest, std::optional<bool> align_corners = {}) {
  return interpolate_as_pytorch(
      x, {size.value_or(Shape()), scale_factor.value_or(std::vector<double>()), mode, align_corners});
}

}  // namespace

void add_lookup_schemas(Registry& registry) {
  LAMINA_SCHEMA(embedding, "input, weight, padding_idx");
  LAMINA_SCHEMA(embedding_bag, "input, weight, offsets, **");
  LAMINA_SCHEMA(grid_sample, "input, grid, **");
  LAMINA_SCHEMA_NAMED("interpolate", interpolate_with_nones, "input, size, scale_factor, mode=nearest, align_corners");
}

}  // namespace lamina::internal
