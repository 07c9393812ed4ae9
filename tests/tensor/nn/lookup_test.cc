#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(EmbeddingBag, TheFirstOfATieGetsTheGradient) {
  const auto loss = [](const Tensor& weight) { return sum(embedding_bag(tensor({2, 0}), weight, {}, kMax)); };
  EXPECT_TRUE(holds(grad(loss)(ones({3, 1})), {3, 1}, {0, 0, 1}));
}

TEST(EmbeddingBag, RefusesOffsetsOutOfOrder) {
  const auto bags = [](const Tensor& offsets) { return embedding_bag(tensor({0, 1, 1}), ones({2, 2}), offsets); };
  EXPECT_ERROR(bags(tensor({1, 2})), "embedding_bag: the first offset");
  EXPECT_ERROR(bags(tensor({0, 4})), "exceed");
  EXPECT_ERROR(vmap(bags)(tensor({{0, 1, 2}, {0, 2, 1}})), "must not decrease");
}

TEST(Resampling, OneImageIsABatchOfOne) {
  const Tensor images = reshape(square(arange(12, kFloat64)), {1, 2, 2, 3});
  const InterpolateOptions options{.scale_factor = {1.5}, .mode = kBilinear};
  EXPECT_TRUE(matches(interpolate(images[0], options), interpolate(images, options)[0]));
  const Tensor grids = reshape(linspace(-1.2, 1.2, 8, kFloat64), {1, 2, 2, 2});
  EXPECT_TRUE(matches(grid_sample(images[0], grids[0]), grid_sample(images, grids)[0]));
}

TEST(Resampling, RefusesOptionsThatConflict) {
  const Tensor x = ones({1, 1, 4});
  EXPECT_ERROR(interpolate(x, {}), "interpolate: needs either size or scale_factor");
  EXPECT_ERROR(interpolate(x, {.scale_factor = {0.1}}), "cannot scale");
  EXPECT_ERROR(interpolate(x, {.size = 2, .align_corners = true}), "align_corners");
  EXPECT_ERROR(grid_sample(ones({1, 2, 2, 2}), zeros({1, 1, 1, 3}), kBicubic), "grid_sample: bicubic");
}

}  // namespace
}  // namespace lamina::test
