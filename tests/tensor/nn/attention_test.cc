#include <algorithm>
#include <cmath>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

class Attention : public testing::Test {
 protected:
  /// Two heads of one example, each on its own. `hidden` is [heads, L, S].
  Tensor head_by_head(const Tensor& query, const Tensor& memory, const Tensor& hidden) const {
    std::vector<Tensor> heads;
    for (int head = 0; head < 2; ++head) {
      const auto project = [&](const Tensor& x, int part) {
        const int row = 4 * part + 2 * head;
        return linear(x, narrow(weights_.in_proj_weight, 0, row, 2), narrow(*weights_.in_proj_bias, 0, row, 2));
      };
      const Tensor scores = matmul(project(query, 0), transpose(project(memory, 1), 0, 1)) / std::sqrt(2.0);
      const Tensor shares = where(hidden[head], 0, exp(scores));
      heads.push_back(matmul(shares / sum(shares, 1, /*keepdim=*/true), project(memory, 2)));
    }
    return linear(cat(heads, 1), weights_.out_proj_weight, weights_.out_proj_bias);
  }

  Tensor draw(const Shape& shape) { return sampler_.uniform(shape, kFloat64, -1, 1); }

  Sampler sampler_{"attention"};
  MultiHeadAttentionWeights weights_{draw({12, 4}), draw({12}), draw({4, 4}), draw({4})};
  Tensor x_ = draw({2, 3, 4});
};

TEST_F(Attention, CausalHeadsEqualALoop) {
  const Tensor y = multi_head_attention(x_, x_, x_, weights_, 2, {.is_causal = true});
  const Tensor future = triu(ones({2, 3, 3}), 1) > 0;
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(matches(y[i], head_by_head(x_[i], x_[i], future)));
}

TEST_F(Attention, MaskedHeadsEqualALoop) {
  const Tensor memory = draw({2, 5, 4});
  const Tensor hidden = logical_and(draw({4, 3, 5}) > 0, arange(5) > 0);
  const Tensor padding = arange(5) >= tensor({{3}, {4}});
  const Tensor y = multi_head_attention(x_, memory, memory, weights_, 2, {padding, hidden});
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(matches(y[i], head_by_head(x_[i], memory[i], logical_or(narrow(hidden, 0, 2 * i, 2), padding[i]))));
  }
}

TEST_F(Attention, PerSampleGradientsEqualALoop) {
  const auto gradient = grad([](const MultiHeadAttentionWeights& weights, const Tensor& x) {
    return sum(square(multi_head_attention(x, x, x, weights, 2, {.is_causal = true})));
  });
  const auto mapped = tree_leaves(vmap(gradient, {.in_dims = {kUnmapped, 0}})(weights_, x_));
  ASSERT_EQ(mapped.size(), 4U);
  for (int i = 0; i < 2; ++i) {
    const auto looped = tree_leaves(gradient(weights_, x_[i]));
    for (size_t leaf = 0; leaf < 4; ++leaf) EXPECT_TRUE(matches(mapped[leaf][i], looped[leaf]));
  }
}

TEST_F(Attention, AQueryThatSeesNoKeyGivesZeros) {
  const Tensor allowed = tensor({{0, 1, 1}, {1, 1, 1}, {1, 0, 1}}) > 0;
  const auto first = [&](const Tensor& x) {
    return scaled_dot_product_attention(x, x, x, allowed, {.is_causal = true})[0];
  };
  EXPECT_TRUE(holds(first(x_[0]), {4}, {0, 0, 0, 0}));
  EXPECT_TRUE(matches(grad([&](const Tensor& x) { return sum(first(x)); })(x_[0]), zeros_like(x_[0])));
}

TEST_F(Attention, GroupsOfQueriesShareAHead) {
  const Tensor query = draw({4, 2, 4});
  const Tensor y = scaled_dot_product_attention(query, x_, x_, {}, {.enable_gqa = true});
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(matches(y[i], scaled_dot_product_attention(query[i], x_[i / 2], x_[i / 2])));
}

TEST_F(Attention, RefusesWhatDoesNotFit) {
  EXPECT_ERROR(multi_head_attention(x_, x_, x_, weights_, 3), "multi_head_attention: cannot split 4 features");
  EXPECT_ERROR(multi_head_attention(x_, x_, x_, weights_, 2, {.key_padding_mask = zeros({3})}), "shape [2, 3]");
  EXPECT_ERROR(scaled_dot_product_attention(x_, x_, x_, ones({3, 3}, kInt64)), "bool or floating");
}

TEST(Dropout, DropsAtItsRateAndScalesTheRest) {
  const Tensor x = full({10000}, 3, kFloat64);
  for (const Tensor& y : {dropout(x, 0.25), dropout(random_key(1), x, 0.25)}) {
    const Numbers values = values_of(y);
    EXPECT_NEAR(std::ranges::count(values, 0.0), 2500, 220);  // Five standard deviations.
    EXPECT_EQ(std::ranges::count(values, 0.0) + std::ranges::count(values, 4.0), 10000);
  }
  EXPECT_TRUE(matches(dropout(x, 0.25, /*training=*/false), x));
  EXPECT_TRUE(matches(dropout(x, 1), zeros_like(x)));
  EXPECT_ERROR(dropout(x, 1.5), "dropout: ");
}

TEST(Dropout, HasOneMaskForAllColumnsOfAJacobian) {
  const Tensor x = ones({32}, kFloat64);
  // Every column of the Jacobian is the mask, and the Hessian is its outer product.
  const Tensor jacobian = jacfwd([](const Tensor& v) { return dropout(expand(sum(v), {32})); })(x);
  const Tensor mask = narrow(jacobian, 1, 0, 1);
  EXPECT_TRUE(holds(stack({amin(mask), amax(mask)}), {2}, {0, 2}));
  EXPECT_TRUE(matches(jacobian, expand(mask, {32, 32})));
  const Tensor second = hessian([](const Tensor& v) { return square(sum(dropout(v))) / 2; })(x);
  EXPECT_TRUE(holds(stack({amin(second), amax(second)}), {2}, {0, 4}));
  EXPECT_TRUE(matches(second, outer(diagonal(second), diagonal(second)) / 4));
}

TEST_F(Attention, WhatIsMaskedHasNoEffectOnValuesOrDerivatives) {
  const Tensor clean = tensor({{1.0}, {2.0}});
  for (const Tensor& mask : {tensor({true, false}), tensor({0.0, -INFINITY})}) {
    const auto attend = [&](const Tensor& all) { return scaled_dot_product_attention(all[0], all[1], all[2], mask); };
    const Tensor finite = stack({clean, clean, clean});
    for (const double bad : {double{NAN}, double{INFINITY}, 1e308}) {
      const Tensor all = index_put(finite, {Slice(1, 3), 1}, bad);
      EXPECT_TRUE(holds(attend(all), {2, 1}, {1, 1}));
      EXPECT_TRUE(matches(jacrev(attend)(all), jacrev(attend)(finite)));
      EXPECT_TRUE(matches(jacfwd(attend)(all), jacrev(attend)(finite)));
      EXPECT_TRUE(matches(jacfwd(jacrev(attend))(all), jacfwd(jacrev(attend))(finite)));
    }
  }
}

TEST_F(Attention, ANanReachesOnlyTheQueriesThatSeeIt) {
  const Tensor x = tensor({{1.0}, {2.0}});
  const Tensor spoilt = tensor({{1.0}, {NAN}});
  EXPECT_TRUE(holds(scaled_dot_product_attention(x, spoilt, x, {}, {.is_causal = true}), {2, 1}, {1, NAN}));
  EXPECT_TRUE(holds(scaled_dot_product_attention(x, x, spoilt, {}, {.is_causal = true}), {2, 1}, {1, NAN}));
}

}  // namespace
}  // namespace lamina::test
