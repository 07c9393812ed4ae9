// Per-sample gradients that have no useful factors, which should be made and used a few examples at a time.
#include <functional>
#include <sstream>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

struct Recipe {
  const char* name;
  std::function<Tensor(const Tensor& weight)> weight_of;
  std::function<Tensors(const Tensors& gradients)> use;
};

Tensor unchanged(const Tensor& w) { return w; }
Tensors clipped_to_one(const Tensors& gradients) { return clipped_sum(gradients, 1.0); }

const std::vector<Recipe> kRecipes = {
    {"weight norm", [](const Tensor& w) { return w / linalg::vector_norm(w, 2, 1, /*keepdim=*/true); }, clipped_to_one},
    {"standardized", [](const Tensor& w) { return layer_norm(w, {w.size(1)}) * 0.05; }, clipped_to_one},
    {"nan_to_num", unchanged,
     [](const Tensors& g) { return clipped_to_one(tree_map([](const Tensor& x) { return nan_to_num(x); }, g)); }},
    {"clamped", unchanged,
     [](const Tensors& g) { return tree_map([](const Tensor& x) { return sum(clamp(x, -0.1, 0.1), 0); }, g); }},
    {"largest of each", unchanged,
     [](const Tensors& g) { return tree_map([](const Tensor& x) { return amax(abs(x), {1, 2}); }, g); }},
};

/// Takes two weights and a batch.
TreeFunction job_of(const Recipe& recipe) {
  const auto loss = [&](const Tensors& w, const Tensor& x) {
    return sum(square(linear(tanh(linear(x, recipe.weight_of(w[0]))), recipe.weight_of(w[1])) - x));
  };
  return [&recipe, loss](const Tensors& x) {
    return recipe.use(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(Tensors{x[0], x[1]}, x[2]));
  };
}

Tensors weights_and_batch(int64_t width, int64_t examples) {
  Sampler sampler("streaming");
  const auto weight = [&] { return sampler.uniform({width, width}, kFloat64, -0.2, 0.2); };
  return {weight(), weight(), sampler.uniform({examples, width})};
}

TEST(Streaming, AgreesWithEagerWhateverIsLeftAfterWholeChunks) {
  for (const Recipe& recipe : kRecipes) {
    for (const int64_t examples : {1, 2, 7, 67}) {
      const Tensors arguments = weights_and_batch(examples < 10 ? 5 : 80, examples);
      EXPECT_TRUE(compiles_faithfully(job_of(recipe), arguments)) << recipe.name << ", " << examples;
      EXPECT_TRUE(jits_faithfully(job_of(recipe), arguments)) << recipe.name << ", " << examples;
    }
  }
}

TEST(Streaming, KeepsMemoryFromFollowingTheBatch) {
  const Tensors arguments = weights_and_batch(128, 512);
  const size_t all_gradients = 2 * sizeof(double) * 128 * 128 * 512;
  for (const Recipe& recipe : kRecipes) {
    const auto compiled = compile(job_of(recipe));
    EXPECT_LT(peak_bytes_of([&] { compiled(arguments); }), all_gradients / 8) << recipe.name;
  }
}

TEST(Streaming, LeavesStackedLayersToTheirFactors) {
  const auto loss = [](const Tensor& layers, const Tensor& x) {
    const auto layer = [](const Tensor& h, const Tensor& w) { return std::pair(tanh(linear(h, w)), std::tuple()); };
    return sum(square(scan(layer, x, layers).first - x));
  };
  const TreeFunction job = [&](const Tensors& x) {
    const Tensor layers = cat({stack({x[0], x[1]}), stack({-x[1], x[0]}), stack({x[0], -x[0]}), stack({x[1], x[1]})});
    return Tensors{clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(layers, x[2]), 1.0)};
  };
  const Tensors arguments = weights_and_batch(96, 64);
  EXPECT_TRUE(compiles_faithfully(job, arguments));
  EXPECT_TRUE(jits_faithfully(job, arguments));
  const auto jitted = jit(job, arguments);
  EXPECT_LT(peak_bytes_of([&] { jitted(arguments); }), 8 * sizeof(double) * 96 * 96 * 64 / 4);
}

TEST(Streaming, TakesTheGradientsOfAdaptersThatMakeUpAWeight) {
  const auto loss = [](const Tensors& adapter, const Tensor& frozen, const Tensor& x) {
    const Tensor adapted = frozen + matmul(adapter[0], adapter[1]);
    return sum(tanh(linear(x, adapted / linalg::vector_norm(adapted, 2, 1, /*keepdim=*/true))));
  };
  const TreeFunction job = [&](const Tensors& x) {
    const Tensors adapter = {narrow(x[0], 1, 0, 8), narrow(x[0], 0, 0, 8)};
    return clipped_to_one(vmap(grad(loss), {.in_dims = {kUnmapped, kUnmapped, 0}})(adapter, x[1], x[2]));
  };
  EXPECT_TRUE(compiles_faithfully(job, weights_and_batch(64, 301)));
  const Tensors arguments = weights_and_batch(64, 4096);
  const size_t all_gradients = 2 * sizeof(double) * 64 * 8 * 4096;
  EXPECT_LT(peak_bytes_of([&] { compile(job)(arguments); }), all_gradients / 2);
}

TEST(Streaming, LeavesLongSequencesToTheirGramMatrices) {
  const auto loss = [](const Tensor& w, const Tensor& x) { return sum(tanh(linear(x, w))); };
  const TreeFunction norms = [&](const Tensors& x) {
    return Tensors{per_example_norms(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(x[0], x[1]))};
  };
  Sampler sampler("gram");
  const Tensors arguments = {sampler.uniform({1100, 1300}, kFloat32, -0.05, 0.05),
                             sampler.uniform({7, 100, 1300}, kFloat32)};
  EXPECT_NE(explain(norms, arguments).optimized.text.find("GramInFloat64"), std::string::npos);
  EXPECT_TRUE(compiles_faithfully(norms, arguments));
}

TEST(Streaming, PrintingTheNormsStoresNoGradients) {
  std::ostringstream printed;
  const Recipe printing{"printing", unchanged, [&](const Tensors& g) {
                          debug_print("norms", per_example_norms(g), printed);
                          return clipped_to_one(g);
                        }};
  const Tensors arguments = weights_and_batch(128, 64);
  EXPECT_TRUE(compiles_faithfully(job_of(printing), arguments));
  EXPECT_TRUE(printed.str().starts_with("norms"));
  EXPECT_LT(peak_bytes_of([&] { compile(job_of(printing))(arguments); }), 2 * sizeof(double) * 128 * 128 * 64 / 4);
}

}  // namespace
}  // namespace lamina::test
