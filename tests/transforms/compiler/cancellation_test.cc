// Sums that `compile` finds from factors are as accurate as those that it replaces. The sizes are ones at which the
// cost model rewrites, and each test checks that it did.
#include <cfloat>
#include <cmath>
#include <functional>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using Program = std::function<Tensor(const Tensors&)>;

bool uses_factors(const Program& f, const Tensors& arguments) {
  return explain(f, arguments).optimized.text.find("FromFactors") != std::string::npos;
}

double length_of(const Tensor& x) { return linalg::vector_norm(x.to(kFloat64)).item<double>(); }

/// Whether the error against float64 is, in each row, within a few times that of eager float32 or within 1e-5.
testing::AssertionResult is_as_accurate_as_eager(const Program& f, const Tensors& arguments) {
  const auto rows_of = [](const Tensor& x) { return reshape(x.to(kFloat64), {x.dim() == 0 ? 1 : x.size(0), -1}); };
  const Tensor exact = rows_of(f(tree_map([](const Tensor& x) { return x.to(kFloat64); }, arguments)));
  const Tensor eager = rows_of(f(arguments));
  const Tensor compiled = rows_of(compile(f)(arguments));
  for (int64_t row = 0; row < exact.size(0); ++row) {
    const double error = length_of(compiled[row] - exact[row]);
    const double allowed = 8 * length_of(eager[row] - exact[row]) + 1e-5 * length_of(exact[row]) + FLT_MIN;
    if (!(error <= allowed)) {
      return testing::AssertionFailure() << "row " << row << " of size " << length_of(exact[row]) << " is off by "
                                         << error << ", where " << allowed << " is allowed";
    }
  }
  return testing::AssertionSuccess();
}

void expect_accurate_rewrite(const Program& f, const Tensors& arguments) {
  EXPECT_TRUE(uses_factors(f, arguments));
  EXPECT_TRUE(is_as_accurate_as_eager(f, arguments));
}

TEST(Cancellation, TheDistanceOfTwoLowRankMatrices) {
  const Tensor u = randn({2000, 4});
  const Program distance = [](const Tensors& x) { return sum(0.5 * square(matmul(x[0], x[2]) - matmul(x[1], x[2]))); };
  for (const double noise : {0.0, 1e-4, 1e-2, 1.0})
    expect_accurate_rewrite(distance, {u, u + noise * randn({2000, 4}), randn({4, 2000})});
}

TEST(Cancellation, GradientsOfADifferenceOfNearbyInputs) {
  const auto loss = [](const Tensor& w, const Tensor& a, const Tensor& b) {
    return sum(tanh(linear(a, w)) - tanh(linear(b, w)));
  };
  const auto rows = [&](const Tensors& x) {
    return flatten(vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(x[0], x[1], x[2]), 1);
  };
  const Tensor a = randn({32, 256});
  const Tensors arguments = {randn({256, 256}) / 16, a, a + 1e-4 * randn({32, 256}), rand({256 * 256L}) + 0.5};
  expect_accurate_rewrite(
      [&](const Tensors& x) {
        const Tensor g = rows(x);
        return diagonal(matmul(g, transpose(g, 0, 1)));
      },
      arguments);
  const Program whitened = [&](const Tensors& x) { return sum(square(rows(x)) / x[3], 1); };
  EXPECT_TRUE(is_as_accurate_as_eager(whitened, arguments));
}

/// The clipped sum of the gradients of sum(linear(x, w) * c), from {w, x, c}.
Program clipped_outer_products(double limit) {
  return [=](const Tensors& all) {
    const auto loss = [](const Tensor& w, const Tensor& x, const Tensor& c) { return sum(linear(x, w) * c); };
    return clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(all[0], all[1], all[2]), limit);
  };
}

/// Clips one example among others that are all zeros.
void expect_clipped_to(double limit, const Tensor& x, const Tensor& c) {
  const auto first_of_batch = [](const Tensor& example) {
    return index_put(zeros({8, example.size(0), example.size(1)}), {0}, example);
  };
  const Tensors all = {zeros({c.size(1), x.size(1)}), first_of_batch(x), first_of_batch(c)};
  const Program f = clipped_outer_products(limit);
  EXPECT_TRUE(uses_factors(f, all));
  const double unclipped = length_of(matmul(transpose(c, 0, 1).to(kFloat64), x.to(kFloat64)));
  const double length = length_of(compile(f)(all));
  EXPECT_LE(length, (1 + 1e-5) * limit);
  if (unclipped > 2 * limit) {
    EXPECT_GE(length, (1 - 1e-3) * limit);
  }
}

TEST(Cancellation, TokensThatNearlyCancelStayWithinTheLimit) {
  const Tensor signs = expand(1 - 2 * remainder(arange(64), 2)[{Slice(), kNewAxis}], {64, 1024});
  for (const double spread : {1e-6, 1e-4, 0.00457, 0.03, 0.1, 1.0}) {
    SCOPED_TRACE(spread);
    expect_clipped_to(1, 1.075 + spread * signs, signs);
    expect_clipped_to(1e-3, 1.075 + spread * randn({64, 1024}), signs);
  }
}

TEST(Cancellation, FactorsWhoseSquaresLeaveTheRangeStayWithinTheLimit) {
  for (const auto& [x, c] : {std::pair(5e17, 2e-23), {2e-23, 5e17}, {1e30, 1e-35}, {1e-35, 1e36}, {1e15, 1e15}}) {
    SCOPED_TRACE(x);
    expect_clipped_to(1e-4, full({1, 512}, x), full({1, 512}, c));
  }
}

TEST(Cancellation, OnlyTheExamplesThatFailAreRedone) {
  const Program f = [](const Tensors& all) {
    const auto loss = [](const Tensor& w, const Tensor& a, const Tensor& b) {
      return sum(square(linear(a, w) - linear(b, w)));
    };
    return clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(all[0], all[1], all[2]), 1);
  };
  const Tensor w = randn({1024, 1024}) / 32;
  const Tensor a = randn({256, 1024});
  const Tensor b = randn({256, 1024});
  const Tensor others = compile(f)(Tensors{w, a[Slice(1, {})], b[Slice(1, {})]});
  for (const Tensor& twin : {a[0] + 0.01 * randn({1024}), a[0], full({1024}, NAN), full({1024}, INFINITY)}) {
    const Tensors all = {w, a, index_put(b, {0}, twin)};
    Tensor total;
    EXPECT_LT(peak_bytes_of([&] { total = compile(f)(all); }), 40'000'000);
    EXPECT_LT(length_of(total - others - f({w, a[Slice(0, 1)], twin[kNewAxis]})), 1e-4);
  }
}

/// Draws ways to make per-example matrices from factors that nearly cancel, and ways to sum them.
class CancellingPrograms : public testing::TestWithParam<int> {
 protected:
  static constexpr int64_t kExamples = 12;
  static constexpr int64_t kWidth = 320;

  /// Two pairs of factors [examples, tokens, width], and weights for the examples, the rows and the columns.
  Tensors draw_arguments() {
    const Shape shape{kExamples, 1 + sampler_.below(3), kWidth};
    const auto exponents = [&](double low, double high) {
      return pow(10, sampler_.uniform({kExamples, 1, 1}, kFloat64, low, high));
    };
    const double scale = std::pow(10, 6 * (sampler_.below(5) - 2));
    const auto offset = static_cast<double>(10 * sampler_.below(2));
    const Tensor a = (offset + sampler_.uniform(shape)) * scale;
    const Tensor b = sampler_.uniform(shape) / scale;
    const Tensor gaps = exponents(-7, 1);
    const auto nearby = [&](const Tensor& x) { return x * (1 + gaps * sampler_.uniform(shape)); };
    const Tensors wide = {a,
                          b,
                          nearby(a),
                          sampler_.below(2) == 0 ? b : nearby(b),
                          sampler_.uniform({kExamples}),
                          sampler_.uniform({kWidth, 1}, kFloat64, 0.1, 3)};
    return tree_map([](const Tensor& x) { return x.to(kFloat32); }, wide);
  }

  Program draw_matrices() {
    const auto product = [](const Tensor& a, const Tensor& b) { return einsum("bti,btj->bij", a, b); };
    const std::vector<Program> ways = {
        [=](const Tensors& x) { return product(x[0], x[1]) - product(x[2], x[3]); },
        [=](const Tensors& x) { return product(cat({x[0], x[2]}, 1), cat({x[1], -x[3]}, 1)); },
        [=](const Tensors& x) { return 0.3 * product(x[0], x[1]) + transpose(product(x[3], x[2] * -0.3), 1, 2); },
        [=](const Tensors& x) { return -(product(x[0], x[1]) - product(x[2], x[3])) * x[5]; },
        [=](const Tensors& x) { return product(x[0], x[1]) / 3 - product(x[0], x[3]) / 3; }};
    return ways[sampler_.below(std::ssize(ways))];
  }

  using Use = std::function<Tensor(const Tensor& g, const Tensors& x)>;

  static Use use_of(int number) {
    const std::vector<Use> uses = {
        [](const Tensor& g, const Tensors& /*x*/) { return sum(square(g), {1, 2}); },
        [](const Tensor& g, const Tensors& /*x*/) { return mean(0.5 * g * g, {1, 2}); },
        [](const Tensor& g, const Tensors& /*x*/) { return sum(pow(g, 2)); },
        [](const Tensor& g, const Tensors& /*x*/) { return per_example_norms(g); },
        [](const Tensor& g, const Tensors& x) { return sum(square(g) / x[5], {1, 2}); },
        [](const Tensor& g, const Tensors& x) { return sum((g * x[5]) * (2 * g), {1, 2}); },
        [](const Tensor& g, const Tensors& /*x*/) { return diagonal(einsum("aij,bij->ab", g, g)); },
        [](const Tensor& g, const Tensors& /*x*/) { return einsum("aij,bij->ab", g, g); },
        [](const Tensor& g, const Tensors& x) { return tensordot(x[4], g, 1); },
        [](const Tensor& g, const Tensors& /*x*/) { return clipped_sum(g, 1e-3); }};
    return uses[number % uses.size()];
  }

  Sampler sampler_{std::to_string(GetParam())};
};

TEST_P(CancellingPrograms, AreAsAccurateAsEager) {
  const Tensors arguments = draw_arguments();
  const Program matrices = draw_matrices();
  expect_accurate_rewrite([&](const Tensors& x) { return use_of(GetParam())(matrices(x), x); }, arguments);
}

INSTANTIATE_TEST_SUITE_P(, CancellingPrograms, testing::Range(0, 100));

TEST(Cancellation, AnExampleAloneInItsBatchOrChunkStaysWithinTheLimit) {
  const Tensor c = tensor({{1.0F}, {1.0F}, {-1.0F}, {1.0F}});
  const auto loss = [&](const Tensor& w, const Tensor& x) { return sum(linear(x, w) * c); };
  const Tensor tokens = tensor({{3 * 0x1p30F}, {4 * 0x1p30F}, {7 * 0x1p30F}, {5.0F}}) * ones({4, 256});
  for (const int64_t size : {1, 2, 33}) {
    const auto step = [&](const Tensor& w, const Tensor& batch) {
      return clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0}, .chunk_size = 32})(w, batch), 1.0);
    };
    EXPECT_LE(length_of(compile(step)(zeros({256, 256}), index_put(zeros({size, 4, 256}), {-1}, tokens))), 1 + 1e-5);
  }
}

TEST(Cancellation, PlainSumsOfDifferences) {
  const Tensor u = rand({1000, 4}) + 1;
  const Program total = [](const Tensors& x) { return sum(matmul(x[0], x[2]) - matmul(x[1], x[2])); };
  expect_accurate_rewrite(total, {u, u + 1e-5 * randn({1000, 4}), rand({4, 1000})});

  const Program projected = [](const Tensors& all) {
    const auto loss = [](const Tensor& w, const Tensor& x) { return sum(linear(x[0], w) - linear(x[1], w)); };
    return matmul(flatten(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(all[0], all[1]), 1), all[2]);
  };
  expect_accurate_rewrite(projected, {zeros({256, 256}), 1000 + 0.001 * randn({8, 2, 256}), rand({65536}) + 0.5});
}

}  // namespace
}  // namespace lamina::test
