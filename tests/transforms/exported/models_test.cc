// Each NAME.pt2 in the folder LAMINA_MODELS_DIR, against PyTorch's outputs and gradients in NAME.safetensors.
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/scratch.h"

namespace lamina::test {
namespace {

testing::AssertionResult agrees_with_pytorch(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return testing::AssertionFailure() << "the shape is " << actual.shape();
  const auto error = amax(abs(actual - expected)).item<double>();
  if (error <= 1e-4 + 1e-3 * amax(abs(expected)).item<double>()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it is off by " << error;
}

void check_model(std::filesystem::path path) {
  const ExportedModel model = load_exported(path);
  const ExportedModel mapped = load_exported(path, {.map = true});
  Named expected = load_safetensors(path.replace_extension("safetensors"));
  Named inputs;
  for (const std::string& name : model.input_names())
    inputs.emplace(name, expected.at(inputs.empty() ? "input" : "input" + std::to_string(inputs.size() + 1)));
  const auto loss = [&](const Named& params, const Named& x, const Tensor& cotangent) {
    const Tensor output = model(params, x);
    return WithAux{sum(output * cotangent), output};
  };
  const auto per_sample = vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}});
  const Named params = model.parameters();
  const Tensor cotangents = expected.at("cotangent");
  EXPECT_EQ(params.size() + inputs.size() + 2, expected.size());
  const auto check_mode = [&](const char* mode, const auto& f) {
    const auto [gradients, output] = f(params, inputs, cotangents);
    EXPECT_TRUE(agrees_with_pytorch(output, expected.at("output"))) << mode;
    for (const auto& [name, gradient] : gradients)
      EXPECT_TRUE(agrees_with_pytorch(gradient, expected.at("gradient." + name))) << name << ", " << mode;
  };
  check_mode("eager", per_sample);
  EXPECT_TRUE(mapped.parameters() == params);
  check_mode("compiled", compile(per_sample));
  check_mode("jitted", internal::jit_with(with_machine_code({}), per_sample, params, inputs, cotangents));
}

TEST(ExportedModels, GivePyTorchsPerSampleGradients) {
  const char* folder = std::getenv("LAMINA_MODELS_DIR");
  if (folder == nullptr || !std::filesystem::exists(folder)) GTEST_SKIP() << "there is no folder of models";
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() != ".pt2") continue;
    SCOPED_TRACE(path.filename());
    const absl::Status status = try_call(check_model, path);
    EXPECT_TRUE(status.ok()) << status;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace lamina::test
