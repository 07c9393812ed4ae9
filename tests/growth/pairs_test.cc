// `cdist` and attention work a block at a time. They are held against the formulas that make all pairs at once.
#include <cmath>
#include <functional>

#include "support/checks.h"

namespace lamina::test {
namespace {

using Operation = std::function<Tensor(const Tensor&)>;

/// Each way to transform a function, by name.
std::vector<std::pair<const char*, Operation>> transforms_of(const Operation& f) {
  const Operation loss = [=](const Tensor& x) { return sum(sin(f(x))); };
  const auto forward = [](const Operation& g) -> Operation {
    return [=](const Tensor& x) { return jvp(g, std::make_tuple(x), std::make_tuple(cos(detach(x)))).second; };
  };
  const Operation squared_gradient = [=](const Tensor& x) { return sum(square(grad(loss)(x))); };
  return {{"value", f},
          {"grad", grad(loss)},
          {"jvp", forward(f)},
          {"jvp of grad", forward(grad(loss))},
          {"grad of grad", grad(squared_gradient)},
          {"grad of jvp", grad(forward(loss))},
          {"vmap of grad", [=](const Tensor& x) { return vmap(grad(loss))(stack({x, -x})); }},
          {"grad of vmap", [=](const Tensor& x) { return grad(vmap(loss))(stack({x, -x})); }},
          {"compiled grad", compile(grad(loss))},
          {"grad of checkpoint", grad(checkpoint(loss))}};
}

void expect_same_under_transforms(const Operation& blocked, const Operation& plain, const Tensor& x) {
  const auto expected = transforms_of(plain);
  for (size_t i = 0; const auto& [name, f] : transforms_of(blocked)) {
    EXPECT_TRUE(near(values_of(f(x)), values_of(expected[i++].second(x)), 1e-8)) << name;
  }
}

void expect_peaks_below(size_t megabytes, const Operation& operation, const Tensor& x) {
  for (const auto& [name, f] : transforms_of(operation)) {
    EXPECT_LT(peak_bytes_of([&, &run = f] { run(x); }), megabytes << 20) << name;
  }
}

TEST(Distances, InBlocksAreThoseOfAllPairs) {
  const Tensor x = randn({2, 330, 40}, kFloat64);
  const auto gaps = [](const Tensor& v) { return v[{0, Slice(0, 170), kNewAxis}] - v[1]; };
  expect_same_under_transforms([](const Tensor& v) { return cdist(v[{0, Slice(0, 170)}], v[1]); },
                               [&](const Tensor& v) { return sqrt(sum(square(gaps(v)), -1)); }, x);
  EXPECT_TRUE(matches(squared_cdist(x[{0, Slice(0, 170)}], x[1]), sum(square(gaps(x)), -1)));
  EXPECT_TRUE(matches(cdist(x, x[0], 1)[1], sum(abs(x[{1, Slice(), kNewAxis}] - x[0]), -1)));
}

TEST(Distances, InBlocksLeaveAMaskedDiagonalHarmless) {
  const Tensor diagonal = eye(300, kBool);
  const auto energy = [&](const Tensor& r) { return sum(where(diagonal, 0, 1 / where(diagonal, 1, r))); };
  const Tensor x = randn({300, 30}, kFloat64);
  const Tensor actual = hvp([&](const Tensor& v) { return energy(cdist(v, v)); }, x, cos(x));
  const Tensor expected = hvp(
      [&](const Tensor& v) { return energy(sqrt(sum(square(v[{Slice(), kNewAxis}] - v), -1) + diagonal)); }, x, cos(x));
  EXPECT_TRUE(matches(actual, expected));
}

TEST(Distances, TakeMemoryInProportionToTheResult) {
  const Tensor x = randn({2, 500, 256});  // The differences would take 256 MB.
  expect_peaks_below(64, [](const Tensor& v) { return cdist(v[0], v[1]); }, x);
  EXPECT_LT(peak_bytes_of([&] { vmap([&](const Tensor& point) { return cdist(point[kNewAxis], x[1]); })(x[0]); }),
            32 << 20);
}

Tensor plain_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& bias) {
  return matmul(softmax(matmul(q, transpose(k, -2, -1)) / std::sqrt(q.size(-1)) + bias, -1), v);
}

TEST(LongAttention, InBlocksIsThatOfAllPairs) {
  const Tensor x = randn({3, 3, 850, 4}, kFloat64);
  const Tensor allowed = index_put(rand({850}) > 0.2, {0}, true);
  const Tensor bias = where(logical_and(allowed, tril(ones({850, 850}, kBool))), zeros({}, kFloat64), -INFINITY);
  expect_same_under_transforms(
      [&](const Tensor& v) { return scaled_dot_product_attention(v[0], v[1], v[2], allowed, {.is_causal = true}); },
      [&](const Tensor& v) { return plain_attention(v[0], v[1], v[2], bias); }, x);
  EXPECT_TRUE(matches(scaled_dot_product_attention(x[0], x[1], x[2]), plain_attention(x[0], x[1], x[2], zeros({}))));
  const auto by_bias = [&](const auto& attention) {
    return grad([&](const Tensor& b) { return sum(sin(attention(x[0], x[1], x[2], b))); })(bias);
  };
  EXPECT_TRUE(matches(by_bias([](const auto&... all) { return scaled_dot_product_attention(all...); }),
                      by_bias(plain_attention)));
}

TEST(LongAttention, DropsTheSameWeightsWhateverTheBlocks) {
  const Tensor x = randn({3, 2, 700, 4}, kFloat64);
  const auto attend = [&](const Tensor& values, const Tensor& key) {
    return scaled_dot_product_attention(x[0], x[1], values, {},
                                        {.dropout_p = 0.3, .is_causal = true, .dropout_key = key});
  };
  const Tensor keys = split_key(random_key(1), 6);
  EXPECT_TRUE(matches(vmap(attend, {.in_dims = {kUnmapped, 0}})(x[2], keys)[5], attend(x[2], keys[5])));
  // The result is linear in the values, and on average the weights add up to 1.
  const auto total = [&](const Tensor& values, const Tensor& key) { return sum(attend(values, key)); };
  const auto [totals, gradients] = vmap(value_and_grad(total), {.in_dims = {kUnmapped, 0}})(x[2], keys);
  EXPECT_TRUE(matches(sum(gradients * x[2], {1, 2, 3}), totals));
  EXPECT_NEAR(mean(gradients).item<double>(), 1, 0.01);
  EXPECT_NE(gradients[0], gradients[1]);
}

TEST(LongAttention, CompiledDropoutKeepsNoMasks) {
  const auto loss = [](const Tensor& x) { return sum(scaled_dot_product_attention(x, x, x, {}, {.dropout_p = 0.1})); };
  const Tensor x = randn({4000, 4});
  EXPECT_LT(peak_bytes_of([&] { compile(grad(loss))(x); }), 40 << 20);
}

TEST(LongAttention, TakesMemoryInProportionToTheLength) {
  // The scores would take 144 MB.
  expect_peaks_below(
      100, [](const Tensor& v) { return scaled_dot_product_attention(v[0], v[1], v[2], {}, {.is_causal = true}); },
      randn({3, 4, 3000, 8}));
}

}  // namespace
}  // namespace lamina::test
