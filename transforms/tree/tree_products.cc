#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/transforms/tree/tree_products.h>

#include <algorithm>

namespace lamina::internal {

Tensor dot_of_trees(const FlatTree& a, const FlatTree& b) {
  a.check_same_structure("tree_dot", "the first tree", b, "the second");
  const Call call("tree_dot");
  Tensors terms = a.usable_leaves("the first tree");
  const Tensors others = b.usable_leaves("the second tree");
  for (size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].shape() != others[i].shape())
      fail(a.name_leaf("the first tree", i), " has shape ", terms[i].shape(), ", but the second has ",
           others[i].shape(), ".");
    terms[i] = tensordot(conj(widened(terms[i])), widened(others[i]), terms[i].dim());
  }
  return terms.empty() ? zeros({}) : sum(stack(terms));
}

Tensor norm_of_tree(const FlatTree& tree) {
  const Call call("tree_norm");
  const auto norm = [](Tensors leaves) {
    // A tensor of zeros has a norm without a second derivative, though the whole may have one.
    const bool needs_whole = std::ranges::any_of(leaves, [](const Tensor& x) { return derivative_order(x) > 1; });
    for (Tensor& x : leaves) x = flatten(needs_whole ? widened(x) : linalg::vector_norm(widened(x)));
    return Tensors{linalg::vector_norm(cat(leaves))};
  };
  return tree.size() == 0 ? zeros({}) : by_derivative_order(norm, tree.usable_leaves("the tree"))[0];
}

}  // namespace lamina::internal
