// Stacking, norms and clipping of trees that hold a batch.
#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(TreeStack, StacksEachLeafAndUnstacksAgain) {
  using Named = std::pair<Tensor, std::string>;
  const Named stacked = tree_stack({Named{tensor({1, 2, 3}), "a"}, Named{tensor({4, 5, 6}), "a"}}, -1);
  EXPECT_TRUE(holds(stacked.first, {3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(stacked.second, "a");
  const std::vector<Named> parts = tree_unstack(stacked, -1);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_TRUE(holds(parts[1].first, {3}, {4, 5, 6}));
  EXPECT_TRUE(tree_unstack(zeros({0, 2})).empty());
}

TEST(TreeStack, ChecksItsInput) {
  const Tensor x = ones({2});
  EXPECT_ERROR(tree_stack(Tensors{}), "tree_stack: needs at least one tree");
  EXPECT_ERROR(tree_stack({Tensors{x}, Tensors{x, x}}), "tree_stack: tree 0 and tree 1 must have the same structure");
  EXPECT_ERROR(tree_stack({Tensors{x}, Tensors{ones({3})}}), "tree 1 (0) has shape [3], but tree 0 (0) has [2]");
  EXPECT_ERROR(tree_unstack(Tensors{x, ones({3})}), "tree_unstack: the tree (1) has size 3 along dim 0");
  EXPECT_ERROR(tree_unstack(x, 1), "with no dim 1");
}

TEST(Clipping, MatchesAnExampleWorkedByHand) {
  const Tensors tree = {tensor({{3.0F, 4}, {0, 0}, {0.3F, 0}}), tensor({12.0, 0, -0.4})};
  EXPECT_TRUE(near(values_of(per_example_norms(tree)), {13, 0, 0.5}, 1e-6));
  EXPECT_TRUE(matches(clip_per_example(tree, 6.5)[0], tensor({{1.5F, 2}, {0, 0}, {0.3F, 0}})));
  EXPECT_TRUE(matches(clipped_sum(tree, 6.5)[0], tensor({1.8F, 2})));
  EXPECT_TRUE(matches(clipped_sum(tree, tensor(6.5))[1], tensor(5.6)));
  EXPECT_TRUE(matches(clipped_sum(tree, INFINITY)[1], tensor(11.6)));
  EXPECT_TRUE(holds(clipped_sum(zeros({0, 2}), 1), {2}, {0, 0}));
}

TEST(Clipping, MatchesALoopOverTheGradientsOfAConvolution) {
  const auto loss = [](const Tensors& p, const Tensor& x) { return sum(tanh(conv2d(x, p[0], p[1]))); };
  const Tensors params = {randn({3, 2, 2, 3}, kFloat64), randn({3}, kFloat64)};
  const Tensor images = randn({5, 2, 4, 5}, kFloat64);
  const Tensors gradients = vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(params, images);
  const Tensor norms = per_example_norms(gradients);
  const auto limit = mean(norms).item<double>();
  Tensor total = zeros({}, kFloat64);
  for (int i = 0; i < 5; ++i) {
    const auto [gradient, unravel] = ravel(grad(loss)(params, images[i]));
    const double norm = std::sqrt(sum(gradient * gradient).item<double>());
    EXPECT_TRUE(holds(norms[i], {}, {norm}));
    total += gradient * std::min(1.0, limit / norm);
  }
  const Tensors clipped = clipped_sum(gradients, limit);
  EXPECT_TRUE(matches(cat({flatten(clipped[0]), clipped[1]}), total));
  EXPECT_TRUE(matches(sum(clip_per_example(gradients, limit)[0], 0), clipped[0]));
}

TEST(Clipping, CanBeDifferentiatedAndMapped) {
  const auto f = [](const Tensor& x, const Tensor& limit) {
    return clipped_sum(x, limit) + sum(sin(clip_per_example(x, limit)), 0);
  };
  const Tensor x = tensor({{3.0, 4}, {0, 0}, {0.3, -0.1}});
  EXPECT_TRUE(gradcheck(f, std::make_tuple(x, tensor(2.0))));
  EXPECT_TRUE(gradgradcheck(f, std::make_tuple(x, tensor(2.0))));
  EXPECT_TRUE(matches(vmap(f)(stack({x, -x}), tensor({2.0, 0.1})), stack({f(x, tensor(2.0)), f(-x, tensor(0.1))})));
}

TEST(Clipping, ChecksItsInput) {
  EXPECT_ERROR(clipped_sum(ones({2}), 0), "clipped_sum: max_norm must be above 0");
  EXPECT_ERROR(clip_per_example(ones({2}), tensor(NAN)), "clip_per_example: max_norm must be above 0");
  EXPECT_ERROR(clipped_sum(Tensors{ones({2}), ones({1})}, 1), "clipped_sum: the tree (1) has size 1 along dim 0");
  EXPECT_ERROR(per_example_norms(ones({})), "per_example_norms: the tree has shape []");
  EXPECT_ERROR(per_example_norms(tensor({1})), "must be floating");
  EXPECT_ERROR(per_example_norms(Tensors{}), "holds no tensor");
}

}  // namespace
}  // namespace lamina::test
