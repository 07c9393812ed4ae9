// Norms, weighted sums and inner products of per-sample gradients, which should be right without ever being stored.
#include <cmath>
#include <functional>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using Loss = std::function<Tensor(const Tensors& weights, const Tensor& x)>;
using Use = std::function<Tensors(const Tensors& gradients)>;

Tensor rows_of(const Tensor& g) { return flatten(g, 1); }
Dims all_but_first(const Tensor& g) { return internal::dim_range(1, g.dim()); }

Tensors clipped(const Tensors& gradients) { return clipped_sum(gradients, 0.5); }

Tensors each(const Tensors& gradients, const std::function<Tensor(const Tensor&)>& f) { return tree_map(f, gradients); }

const std::vector<std::pair<const char*, Use>> kUses = {
    {"clipped_sum", clipped},
    {"clip_per_example",
     [](const Tensors& g) { return each(clip_per_example(g, 0.5), [](const Tensor& x) { return mean(x, 0); }); }},
    {"product", [](const Tensors& g) { return each(g, [](const Tensor& x) { return sum(x * x, all_but_first(x)); }); }},
    {"pow",
     [](const Tensors& g) { return each(g, [](const Tensor& x) { return mean(pow(abs(rows_of(x)), 2), -1); }); }},
    {"mapped norm",
     [](const Tensors& g) { return each(g, vmap([](const Tensor& x) { return linalg::vector_norm(x); })); }},
    {"einsum",
     [](const Tensors& g) {
       return each(g, [](const Tensor& x) { return einsum("bi,bi->b", rows_of(x), rows_of(x)); });
     }},
    {"per layer",
     [](const Tensors& g) {
       return each(g, [](const Tensor& x) {
         return sum(rows_of(x) / clamp(linalg::vector_norm(rows_of(x), 2, 1, true), 0.1), 0);
       });
     }},
    {"concatenated",
     [](const Tensors& g) {
       const Tensor all = cat(each(g, rows_of), 1);
       return Tensors{matmul(minimum(1 / linalg::vector_norm(all, 2, 1), 1), all)};
     }},
    {"kernel",
     [](const Tensors& g) {
       return each(g, [](const Tensor& x) { return matmul(rows_of(x), transpose(rows_of(x), 0, 1)); });
     }},
};

class Contractions : public testing::Test {
 protected:
  static auto applied(const Loss& loss, const Use& use) {
    return [=](const Tensors& all) {
      return use(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(Tensors(all.begin() + 1, all.end()), all[0]));
    };
  }

  Tensors with_weights(const Tensor& batch, const std::vector<Shape>& shapes) {
    Tensors all = {batch};
    for (const Shape& shape : shapes) all.push_back(sampler_.uniform(shape, kFloat64, -0.1, 0.1));
    return all;
  }

  /// Every use must agree with eager, in less memory than the gradients of the first weight would take.
  static void check_uses(const Loss& loss, const Tensors& all) {
    for (const auto& [name, use] : kUses) {
      const auto f = applied(loss, use);
      EXPECT_TRUE(compiles_faithfully(f, all)) << name;
      EXPECT_LT(peak_bytes_of([&] { compile(f)(all); }), all[0].size(0) * all[1].numel() * sizeof(double)) << name;
    }
  }

  Sampler sampler_{"contractions"};
};

Tensor two_layers(const Tensors& w, const Tensor& x) { return sum(sin(linear(tanh(linear(x, w[0], w[1])), w[2]))); }

TEST_F(Contractions, LinearLayers) {
  check_uses(two_layers, with_weights(sampler_.uniform({16, 100}), {{90, 100}, {90}, {20, 90}}));
}

TEST_F(Contractions, ShortSequences) {
  check_uses(two_layers, with_weights(sampler_.uniform({16, 3, 100}), {{90, 100}, {90}, {20, 90}}));
}

TEST_F(Contractions, EmbeddingsWithRepeatedNegativeAndPaddingIndices) {
  const Tensor tokens = sampler_.uniform({16, 5}, kInt64, -3, 4);
  const Loss indexed = [](const Tensors& w, const Tensor& x) { return sum(sin(w[0][x] + 1)); };
  const Loss padded = [](const Tensors& w, const Tensor& x) { return sum(sin(embedding(x + 3, w[0], 2) + 1)); };
  check_uses(indexed, with_weights(tokens, {{500, 20}}));
  check_uses(padded, with_weights(tokens, {{500, 20}}));
  EXPECT_ERROR(compile(applied(indexed, clipped))(with_weights(tokens, {{2, 20}})), "out of range");
}

TEST_F(Contractions, TiedWeights) {
  const Loss language = [](const Tensors& w, const Tensor& x) {
    return cross_entropy(linear(tanh(w[0][x]), w[0]), roll(x, 1));
  };
  check_uses(language, with_weights(sampler_.uniform({12, 2}, kInt64, 0, 5), {{300, 100}}));
  const Loss autoencoder = [](const Tensors& w, const Tensor& x) {
    return sum(square(matmul(tanh(linear(x, w[0])), w[0]) - x));
  };
  check_uses(autoencoder, with_weights(sampler_.uniform({16, 100}), {{90, 100}}));
}

TEST_F(Contractions, AWeightUsedInALoop) {
  const Loss recurrent = [](const Tensors& w, Tensor h) {
    for (int step = 0; step < 10; ++step) h = tanh(linear(h, w[0])) + h;
    return mean(square(h));
  };
  check_uses(recurrent, with_weights(sampler_.uniform({8, 400}), {{400, 400}}));
}

TEST_F(Contractions, ConvolutionsOfFewPixels) {
  const Loss loss = [](const Tensors& w, const Tensor& x) {
    return sum(sin(conv2d(x, w[0], {}, {.stride = 2, .padding = 1, .groups = 2})));
  };
  check_uses(loss, with_weights(sampler_.uniform({12, 32, 3, 4}), {{128, 16, 3, 3}}));
}

TEST_F(Contractions, InnerProductsOfTwoSets) {
  const auto f = [](const Tensors& all) {
    const auto gradients = vmap(grad(two_layers), {.in_dims = {kUnmapped, 0}});
    const Tensors weights(all.begin() + 1, all.end());
    return Tensors{einsum("aij,bij->ab", gradients(weights, all[0])[0], gradients(weights, cos(all[0][Slice(5)]))[0])};
  };
  const Tensors all = with_weights(sampler_.uniform({16, 100}), {{90, 100}, {90}, {20, 90}});
  EXPECT_TRUE(compiles_faithfully(f, all));
  EXPECT_LT(peak_bytes_of([&] { compile(f)(all); }), 2 * all[1].numel() * sizeof(double));
}

TEST_F(Contractions, AnMlpOfAQuarterMillionWeightsTakesUnderTenMegabytes) {
  const Tensors all = {randn({128, 784}), randn({256, 784}) / 28, zeros({256}), randn({128, 256}) / 16};
  EXPECT_LT(peak_bytes_of([&] { compile(applied(two_layers, clipped))(all); }), 10'000'000);
}

TEST_F(Contractions, OverflowAndCancellationGiveWhatEagerDoes) {
  const auto norms = [](const Tensors& x) {
    return Tensors{linalg::vector_norm(einsum("bti,btj->bij", x[0], x[1]), 2, {1, 2})};
  };
  const Tensor a = sampler_.uniform({20, 1, 100}, kFloat32);
  const Tensor b = sampler_.uniform({20, 1, 100}, kFloat32);
  EXPECT_TRUE(compiles_faithfully(norms, {a * 1e25, b * 1e-25}));
  EXPECT_TRUE(
      compiles_faithfully(norms, {index_put(a, {3, 0, 1}, tensor(INFINITY)), index_put(b, {3, 0, 5}, tensor(0.0F))}));
  EXPECT_TRUE(compiles_faithfully(norms, {cat({a, a}, 1), cat({b, -0.9999 * b}, 1)}));
}

}  // namespace
}  // namespace lamina::test
