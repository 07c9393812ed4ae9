// Files that NumPy and safetensors wrote, which are not part of the repository.
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/checks.h"

namespace lamina::test {
namespace {

using nlohmann::json;
using Named = std::map<std::string, Tensor>;

Named load_any(const std::filesystem::path& path) {
  if (path.extension() == ".npy") return {{"", load_npy(path)}};
  return path.extension() == ".npz" ? load_npz(path) : load_safetensors(path);
}

void expect_tensor(const Tensor& x, const json& expected) {
  const std::map<std::string, std::string> widened = {
      {"int8", "int32"}, {"int16", "int32"}, {"float16", "float32"}, {"bfloat16", "float32"}};
  const std::string stored = expected["dtype"];
  EXPECT_EQ(to_string(x.dtype()), widened.contains(stored) ? widened.at(stored) : stored);
  ASSERT_EQ(x.shape(), Shape(expected["shape"].get<std::vector<int64_t>>()));
  if (!is_floating_point(x.dtype())) {
    EXPECT_EQ(x.to_vector<int64_t>(), expected["data"].get<std::vector<int64_t>>());
    return;
  }
  const Numbers values = values_of(x);
  for (size_t i = 0; i < values.size(); ++i) {
    const json& item = expected["data"][i];
    const double number = item.is_string() ? std::stod(item.get<std::string>()) : item.get<double>();
    const bool same = std::isnan(number) ? std::isnan(values[i])
                                         : values[i] == number && std::signbit(values[i]) == std::signbit(number);
    EXPECT_TRUE(same) << "element " << i << " is " << values[i] << " instead of " << number;
  }
}

TEST(Samples, ReadAsExpected) {
  const char* variable = std::getenv("LAMINA_FILES_DIR");
  const std::filesystem::path folder = variable != nullptr ? variable : "";
  std::ifstream listing(folder / "expected.json");
  if (!listing) GTEST_SKIP() << "LAMINA_FILES_DIR has no expected.json";
  const json files = json::parse(listing);
  ASSERT_FALSE(files.empty());
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    const std::filesystem::path path = folder / name;
    if (expected.contains("refused")) {
      EXPECT_ERROR(load_any(path), expected["refused"].get<std::string>() + " dtype");
      continue;
    }
    const json tensors = expected.contains("tensor") ? json{{"", expected["tensor"]}} : expected["tensors"];
    const Named loaded = load_any(path);
    EXPECT_EQ(loaded.size(), tensors.size());
    for (const auto& [key, one] : tensors.items()) expect_tensor(loaded.at(key), one);
    if (expected.contains("metadata")) {
      EXPECT_EQ(json(load_safetensors_metadata(path)), expected["metadata"]);
    }
  }
}

}  // namespace
}  // namespace lamina::test
