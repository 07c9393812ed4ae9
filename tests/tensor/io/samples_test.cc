#include <cmath>
#include <nlohmann/json.hpp>

#include "support/scratch.h"

namespace lamina::test {
namespace {

using Json = nlohmann::json;

void expect_tensor(const Tensor& x, const Json& expected) {
  const std::map<std::string, std::string> widened = {
      {"int8", "int32"}, {"int16", "int32"}, {"float16", "float32"}, {"bfloat16", "float32"}};
  const std::string dtype = expected["dtype"];
  EXPECT_EQ(to_string(x.dtype()), widened.contains(dtype) ? widened.at(dtype) : dtype);
  ASSERT_EQ(x.shape(), Shape(expected["shape"].get<std::vector<int64_t>>()));
  if (!is_floating_point(x.dtype())) {
    EXPECT_EQ(x.to_vector<int64_t>(), expected["data"].get<std::vector<int64_t>>());
    return;
  }
  const Numbers values = values_of(x);
  for (size_t i = 0; i < values.size(); ++i) {
    const Json& item = expected["data"][i];
    const double value = item.is_string() ? std::stod(item.get<std::string>()) : item.get<double>();
    EXPECT_TRUE(std::isnan(value) ? std::isnan(values[i]) : bytes_of<double>({values[i]}) == bytes_of<double>({value}))
        << "element " << i << " is " << values[i] << ", not " << item;
  }
}

Named load_any(const fs::path& path) {
  if (path.extension() == ".npy") return {{"", load_npy(path)}};
  return path.extension() == ".npz" ? load_npz(path) : load_safetensors(path);
}

TEST(SampleFiles, ReadAsTheirWritersSay) {
  const char* variable = std::getenv("LAMINA_FILES_DIR");
  if (variable == nullptr || !fs::exists(variable)) GTEST_SKIP() << "LAMINA_FILES_DIR names no folder of samples.";
  const fs::path folder = variable;
  const Json files = Json::parse(std::ifstream(folder / "expected.json"));
  ASSERT_FALSE(files.empty());
  for (const auto& [file, expected] : files.items()) {
    SCOPED_TRACE(file);
    const fs::path path = folder / file;
    if (expected.value("refused", "") == "complex") {
      // The index lacks their values. tests/python compares complex files with their writers'.
      for (const auto& [name, x] : load_any(path)) EXPECT_EQ(x.dtype(), kComplex64) << name;
      continue;
    }
    if (expected.contains("refused")) {
      const std::string cause =
          expected["refused"].get<std::string>() + " dtype \"" + expected["stored_dtype"].get<std::string>() + "\"";
      EXPECT_ERROR(load_any(path), cause);
      continue;
    }
    const Json tensors = expected.contains("tensor") ? Json::object({{"", expected["tensor"]}}) : expected["tensors"];
    const Named loaded = load_any(path);
    EXPECT_EQ(loaded.size(), tensors.size());
    for (const auto& [name, x] : tensors.items()) expect_tensor(loaded.at(name), x);
    if (path.extension() == ".safetensors") {
      EXPECT_EQ(Json(load_safetensors_metadata(path)), expected.value("metadata", Json::object()));
    }
  }
}

}  // namespace
}  // namespace lamina::test
