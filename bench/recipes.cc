// Uses of per-sample gradients that are harder than a plain clipped sum, each beside its model's batch gradient.
#include <benchmark/benchmark.h>
#include <lamina/lamina.h>

#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;

using Weights = std::vector<Tensor>;
using Network = std::function<Tensor(const Weights&, const Tensor&)>;

constexpr int64_t kWidth = 384;
constexpr int64_t kLayers = 3;

Tensor row_norms(const Tensor& w) { return linalg::vector_norm(w, 2, 1, /*keepdim=*/true); }

/// Layers whose weight is some function of a matrix and a column.
Network layers_with(const std::function<Tensor(const Tensor&, const Tensor&)>& weight_of) {
  return [=](const Weights& w, Tensor x) {
    for (int64_t i = 0; i < kLayers; ++i) x = tanh(linear(x, weight_of(w[2 * i], w[2 * i + 1])));
    return x;
  };
}

Weights draw_layers(Stream& stream) {
  Weights w;
  for (int64_t i = 0; i < kLayers; ++i)
    w.insert(w.end(), {stream.uniform({kWidth, kWidth}, 0.08), 1 + stream.uniform({kWidth, 1}, 0.1)});
  return w;
}

Weights clipped(const Weights& gradients) { return clipped_sum(gradients, 1.0); }

void add_recipe(const std::string& name, const Network& network,
                const std::function<Weights(const Weights&)>& use = clipped,
                const std::function<Weights(Stream&)>& draw = draw_layers) {
  const auto loss = [=](const Weights& w, const Tensor& x) { return sum(square(network(w, x) - x)); };
  const VmapOptions over_examples{.in_dims = {kUnmapped, 0}};
  const auto add = [&](const std::string& ending, Mode mode, const auto& job) {
    add_case("recipes/" + name + ending, [=](benchmark::State& state) {
      Stream stream;
      const Weights w = draw(stream);
      measure_call(state, mode, job, w, stream.uniform({128, kWidth}, 1));
    });
  };
  add("/batch_grad", Mode::kEager, grad(vmap(loss, over_examples)));
  for (const Mode mode : kModes)
    add(suffix_of(mode), mode,
        [=](const Weights& w, const Tensor& x) { return use(vmap(grad(loss), over_examples)(w, x)); });
}

Tensor stacked_layers(const Weights& w, const Tensor& x) {
  return scan([](const Tensor& h, const Tensor& weight) { return std::pair(tanh(linear(h, weight)), std::tuple()); }, x,
              w[0])
      .first;
}

}  // namespace

void add_recipe_cases() {
  const Network plain = layers_with([](const Tensor& w, const Tensor& /*column*/) { return w; });
  add_recipe("plain", plain);
  add_recipe("weight_norm", layers_with([](const Tensor& v, const Tensor& g) { return v * (g / row_norms(v)); }));
  add_recipe("standardized",
             layers_with([](const Tensor& w, const Tensor& /*column*/) { return layer_norm(w, {kWidth}) * 0.05; }));

  const Tensor frozen = Stream().uniform({kWidth, kWidth}, 0.08);
  const auto dora = [=](const Tensor& factors, const Tensor& magnitude) {
    const Tensor adapted = frozen + matmul(factors[0], transpose(factors[1], 0, 1));
    return adapted * (magnitude / row_norms(adapted));
  };
  add_recipe("dora", layers_with(dora), clipped, [](Stream& stream) {
    Weights w;
    for (int64_t i = 0; i < kLayers; ++i)
      w.insert(w.end(), {stream.uniform({2, kWidth, 8}, 0.1), 1 + stream.uniform({kWidth, 1}, 0.1)});
    return w;
  });
  for (const int64_t depth : {3, 8})
    add_recipe("scan_" + std::to_string(depth), stacked_layers, clipped,
               [=](Stream& stream) { return Weights{stream.uniform({depth, kWidth, kWidth}, 0.08)}; });
  add_recipe("cond", [=](const Weights& w, const Tensor& x) {
    return cond(x[0] > 0, [&] { return plain(w, x); }, [&] { return plain(w, -x); });
  });

  add_recipe("nan_to_num", plain,
             [](const Weights& g) { return clipped(tree_map([](const Tensor& x) { return nan_to_num(x); }, g)); });
  add_recipe("preconditioner", plain, [=](const Weights& g) {
    return clipped(tree_map([&](const Tensor& x) { return x.size(-1) == 1 ? x : x / (1 + abs(frozen)); }, g));
  });
  add_recipe("printed_norms", plain, [](const Weights& g) {
    static std::ostream nowhere(nullptr);
    debug_print("norms", per_example_norms(g), nowhere);
    return clipped(g);
  });
  add_recipe("fisher_diagonal", plain,
             [](const Weights& g) { return tree_map([](const Tensor& x) { return mean(square(x), 0); }, g); });
}

}  // namespace bench
