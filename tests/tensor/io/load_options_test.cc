// Loading halves as they are, and mapping rather than reading.
#include "support/scratch.h"

namespace lamina::test {
namespace {

using Loading = WithFolder;

TEST_F(Loading, WidensHalvesUnlessAskedNotTo) {
  const Named saved = {{"f", tensor({1.5, -65504.0}, kFloat16)}, {"b", tensor({1.5, -0x1p100}, kBFloat16)}};
  save_safetensors(path, saved);
  EXPECT_EQ(list_safetensors(path).at("b").stored_dtype, "BF16");
  for (const auto& [name, x] : saved) {
    EXPECT_TRUE(matches(load_safetensors(path).at(name), x.to(kFloat32)));
    EXPECT_TRUE(matches(load_safetensors(path, {.max_bytes = 8, .widen = false}).at(name), x));
  }
  EXPECT_ERROR(load_safetensors(path, {.max_bytes = 8}), "more than the limit");

  save_npz(path, saved);
  EXPECT_TRUE(matches(load_npz(path, {.widen = false}).at("f"), saved.at("f")));
  EXPECT_TRUE(matches(load_npz(path, {.widen = false}).at("b"), saved.at("b").to(kFloat32)));
  const std::string big_endian = npy(">f2", "(1,)", "\x3E\x01");
  EXPECT_TRUE(holds(load_npy(file_of(big_endian), {.widen = false, .map = true}), {1}, {1.5 + 0x1p-10}));
}

TEST_F(Loading, MapsWithoutTakingMemory) {
  const Named saved = {{"a", randn({300, 200})}, {"b", randn({7}).to(kBFloat16)}, {"c", arange(5000, kInt64)}};
  save_safetensors(path, saved);
  Named mapped;
  EXPECT_EQ(peak_bytes_of([&] { mapped = load_safetensors(path, {.widen = false, .map = true}); }), 0);
  save_safetensors(path, {{"a", zeros({1})}});
  for (const auto& [name, x] : saved) {
    EXPECT_TRUE(matches(mapped.at(name), x));
    EXPECT_TRUE(matches(std::move(mapped.at(name)) + 1, x + 1));
  }
}

TEST_F(Loading, FillsATreeOfHalvesWithoutWidening) {
  const Named like = {{"w", ones({5000}, kFloat16)}};
  save_safetensors(path, like);
  EXPECT_EQ(peak_bytes_of([&] { (void)load_safetensors(path, like, {.map = true}); }), 0);
  save_safetensors(path, {{"w", full({5000}, 1e5)}});
  EXPECT_ERROR(load_safetensors(path, like), "do not fit the tree's float16");
}

TEST_F(Loading, ReadsWhatItCannotMap) {
  Named saved;
  for (std::string name = "x"; name.size() <= 8; name += 'x') saved[name] = randn({std::ssize(name)}, kFloat64);
  saved["flags"] = randn({3}) > 0;
  saved["empty"] = zeros({0, 2});
  save_npz(path, saved);
  const Named loaded = load_npz(path, {.map = true});
  for (const auto& [name, x] : saved) EXPECT_TRUE(matches(loaded.at(name), x)) << name;
}

TEST_F(Loading, RefusesAMappedTensorOnceItsFileIsWritten) {
  save_npy(path, ones({5000}));
  const Tensor x = load_npy(path, {.map = true});
  const auto captures = jit([&](const Tensor& y) { return sum(x * y); }, ones({}));
  EXPECT_TRUE(holds(captures(ones({})), {}, {5000}));
  fs::resize_file(path, 10);
  EXPECT_ERROR(sum(x), "has been written to since");
  EXPECT_ERROR(x.to_vector<float>(), "has been written to since");
  EXPECT_ERROR(captures(ones({})), "has been written to since");
}

}  // namespace
}  // namespace lamina::test
