#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina::internal {
namespace {

const Tensor& defined_leaf(const FlatTree& tree, const std::string& name, size_t leaf) {
  if (!tree[leaf].defined()) {
    fail(tree.name_leaf(name, leaf), " is an undefined tensor. Use std::optional for one that may be absent.");
  }
  return tree[leaf];
}

}  // namespace

void check_floating_leaves(const FlatTree& tree, const std::string& name) {
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    const DType dtype = defined_leaf(tree, name, leaf).dtype();
    if (!is_inexact(dtype)) fail(tree.name_leaf(name, leaf), " must be floating, but is ", dtype, ".");
  }
}

void check_same_shapes(const FlatTree& a, const std::string& a_name, const FlatTree& b, const std::string& b_name) {
  a.check_same_structure(Call::current(), a_name, b, b_name);
  for (size_t leaf = 0; leaf < a.size(); ++leaf) {
    const Shape& expected = defined_leaf(a, a_name, leaf).shape();
    const Shape& actual = defined_leaf(b, b_name, leaf).shape();
    if (actual != expected) {
      fail(b.name_leaf(b_name, leaf), " has shape ", actual, ", but ", a.name_leaf(a_name, leaf), " has ", expected,
           ".");
    }
  }
}

int64_t common_size(const FlatTree& tree, int dim, const char* advice) {
  const std::string name = "the tree";
  if (tree.size() == 0) fail(name, " holds no tensor.");
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    const Tensor& x = defined_leaf(tree, name, leaf);
    if (dim < -x.dim() || dim >= x.dim()) {
      fail(Cause::kOutOfRange, tree.name_leaf(name, leaf), " has shape ", x.shape(), ", with no dim ", dim, ".",
           advice);
    }
    if (x.size(dim) != tree[0].size(dim)) {
      fail(tree.name_leaf(name, leaf), " has size ", x.size(dim), " along dim ", dim, ", but ", tree.name_leaf(name, 0),
           " has ", tree[0].size(dim), ".", advice);
    }
  }
  return tree[0].size(dim);
}

}  // namespace lamina::internal
