#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <string>
#include <vector>

#include "support/checks.h"

namespace lamina::test {
namespace {

struct Adapted {
  Tensor weight, adapter;
  LAMINA_FIELDS(weight, adapter);
};

std::vector<Adapted> two_layers() { return {{tensor({1.0, 2.0}), tensor({0.0, 0.0})}, {tensor({2.0}), tensor({4.0})}}; }

TEST(TreeParts, CanBeTrainedWhileTheRestIsFrozen) {
  const std::vector<Adapted> layers = two_layers();
  const auto [trained, frozen] = tree_split(layers, [](const std::string& path) { return path.ends_with("adapter"); });
  EXPECT_TRUE(frozen.contains("1.weight") && frozen.size() == 2);
  const auto loss = [&](const std::map<std::string, Tensor>& part) {
    const std::vector<Adapted> whole = tree_merge(layers, part);
    return dot(whole[0].weight, whole[0].adapter) + sum(square(whole[1].adapter));
  };
  const auto gradient = grad(loss)(trained);
  EXPECT_TRUE(holds(gradient.at("0.adapter"), {2}, {1, 2}));
  EXPECT_TRUE(holds(tree_merge(layers, frozen, gradient)[1].adapter, {1}, {8}));
  EXPECT_ERROR(tree_merge(frozen, trained), R"(tree_merge: the tree has 0 tensors at "0.adapter")");
}

TEST(TreeParts, AreMappedWithTheirPaths) {
  const auto decayed = tree_map_with_path(
      [](const std::string& path, const Tensor& x) { return path == "1.weight" ? x / 2 : x; }, two_layers());
  EXPECT_TRUE(holds(cat(tree_leaves(decayed)), {6}, {1, 2, 0, 0, 1, 4}));
}

TEST(TreeProducts, AreThoseOfTheRaveledVector) {
  const std::vector<Adapted> layers = two_layers();
  EXPECT_TRUE(holds(tree_dot(layers, layers), {}, {25}));
  EXPECT_TRUE(holds(tree_norm(layers), {}, {5}));
  EXPECT_TRUE(has_digits(tree_norm(tree_map([](const Tensor& x) { return x * 1e300; }, layers)), {5e300}));
  const auto [flat, unravel] = ravel(layers);
  const auto of_tree = [&, &unravel = unravel](const Tensor& x) { return tree_norm(unravel(x)); };
  const auto of_vector = [](const Tensor& x) { return sqrt(dot(x, x)); };
  EXPECT_TRUE(matches(grad(of_tree)(flat), grad(of_vector)(flat)));
  EXPECT_TRUE(matches(hessian(of_tree)(flat), hessian(of_vector)(flat)));
  EXPECT_ERROR(tree_dot(layers[0], layers[1]), "(weight) has shape [2], but the second has [1]");
}

}  // namespace
}  // namespace lamina::test
