// A model from PyTorch, in bfloat16, spread over the ranks.
#include <cstdlib>
#include <filesystem>

#include "distributed/ranks.h"

namespace lamina::test {
namespace {

TEST(ExportedModel, InBFloat16GivesTheClippedSumOfOneProcess) {
  using Named = ExportedModel::Named;
  const char* folder = std::getenv("LAMINA_MODELS_DIR");
  if (folder == nullptr || !std::filesystem::exists(folder)) GTEST_SKIP() << "there is no folder of models";
  const ExportedModel model = load_exported(std::string(folder) + "/gpt2.pt2");
  const Named data = load_safetensors(std::string(folder) + "/gpt2.safetensors");
  const auto loss = [&](const Named& params, const Tensor& ids, const Tensor& cotangent) {
    return sum(model(params, ids) * cotangent);
  };
  const auto clipped = [&](const Named& params, const Tensor& ids, const Tensor& cotangents) {
    return clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(params, ids, cotangents), 1);
  };
  const auto in_dtype = [](const Named& tree, DType dtype) {
    return tree_map([=](const Tensor& x) { return x.to(dtype); }, tree);
  };
  const Named halves = in_dtype(model.parameters(), kBFloat16);
  const Named spread = mpi::data_parallel(compile(clipped))(halves, data.at("input"), data.at("cotangent"));
  const Tensor expected = ravel(clipped(in_dtype(halves, kFloat32), data.at("input"), data.at("cotangent"))).first;
  const Tensor error = ravel(spread).first - expected;
  // bfloat16 has 8 bits, and every layer rounds to them.
  EXPECT_LT((linalg::vector_norm(error) / linalg::vector_norm(expected)).item<double>(), 0.03);
}

}  // namespace
}  // namespace lamina::test
