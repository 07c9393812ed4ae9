#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/tree/leaf_checks.h>
#include <lamina/transforms/tree/tree_stack.h>

namespace lamina::internal {

void check_trees_to_stack(size_t count) {
  const Call call("tree_stack");
  if (count == 0) fail("needs at least one tree.");
}

void stack_leaves(std::span<const WholeTree> trees, int dim, const FlatTree& result) {
  const Call call("tree_stack");
  const Outline first(trees[0]);
  for (size_t i = 0; i < trees.size(); ++i) {
    const std::string name = name_of("tree", static_cast<int>(i));
    check_same_shapes(trees[0].leaves, "tree 0", trees[i].leaves, name);
    first.check_same("tree 0", Outline(trees[i]), name);
  }
  std::vector<Tensor> pieces(trees.size());
  for (size_t leaf = 0; leaf < result.size(); ++leaf) {
    for (size_t i = 0; i < trees.size(); ++i) pieces[i] = trees[i].leaves[leaf];
    result[leaf] = stack(pieces, dim);
  }
}

size_t count_stacked(const FlatTree& tree, int dim) {
  const Call call("tree_unstack");
  return common_size(tree, dim);
}

void unstack_leaves(const FlatTree& tree, int dim, std::span<const WholeTree> results) {
  const Call call("tree_unstack");
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    for (size_t leaf = 0; leaf < tree.size(); ++leaf) results[i].leaves[leaf] = select(tree[leaf], dim, i);
  }
}

}  // namespace lamina::internal
