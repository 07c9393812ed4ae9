// Files that earlier releases saved, each named for its commit.
#include "support/scratch.h"

namespace lamina::test {
namespace {

struct SavedLayer {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);
};

struct SavedRun {
  AdamState<std::vector<SavedLayer>> adam;
  int64_t step = 0;
  LAMINA_FIELDS(adam, step);
};

TEST(ReleasedFiles, OfFormatVersion1LoadWhole) {
  const char* variable = std::getenv("LAMINA_RELEASED_DIR");
  if (variable == nullptr || !fs::exists(variable)) GTEST_SKIP() << "LAMINA_RELEASED_DIR names no folder of samples.";
  const std::string stem = fs::path(variable) / "c75de3d";
  EXPECT_TRUE(matches(load_npy(stem + ".npy"), tensor({{0, 3}, {1, 4}, {2, 5}})));
  EXPECT_EQ(load_safetensors_metadata(stem + ".safetensors").at("epoch"), "3");

  const SavedRun like{adam_init(std::vector{SavedLayer{zeros({2, 3}), zeros({2})}}), 7};
  for (const SavedRun& run : {load_npz(stem + ".npz", like), load_safetensors(stem + ".safetensors", like)}) {
    EXPECT_TRUE(holds(run.adam.params[0].weight, {2, 3}, {-0.5, 0.5, 1.5, 2.5, 3.5, 4.5}));
    EXPECT_TRUE(holds(run.adam.params[0].bias, {2}, {-1.5, 0.5}));
    EXPECT_TRUE(has_digits(ravel(run.adam.first_moment).first, Numbers(8, 0.1)));
    EXPECT_TRUE(has_digits(ravel(run.adam.second_moment).first, Numbers(8, 0.001), 1e-4));
    EXPECT_TRUE(holds(run.adam.steps, {}, {1}));
    EXPECT_EQ(run.step, 7);
  }
}

}  // namespace
}  // namespace lamina::test
