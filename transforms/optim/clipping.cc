#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/optim/clipping.h>
#include <lamina/transforms/optim/hyperparameter.h>
#include <lamina/transforms/tree/leaf_checks.h>

// Contractions read a leaf once, in whatever order it lies in memory. Flattening it first would copy a convolution's
// per-sample gradients, which are not row-major.
namespace lamina::internal {
namespace {

/// What to multiply each example by. It never divides by a norm, which may be 0.
Tensor clipping_factors(const FlatTree& tree, const Operand& max_norm) {
  const Tensor limit = hyperparameter(max_norm, "max_norm", kNormLimit);
  return 1 / maximum(norms_of_examples(tree).to(kFloat64) / limit, 1);
}

}  // namespace

Tensor norms_of_examples(const FlatTree& tree) {
  const Call call("per_example_norms");
  check_floating_leaves(tree, "the tree");
  Tensor squares = zeros(
      {common_size(tree, 0, " Each tensor must hold the examples along dim 0, as the result of vmap(grad(f)) does.")});
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    const Dims labels = dim_range(0, tree[leaf].dim());
    squares += contract(tree[leaf], labels, tree[leaf], labels, {0});
  }
  return power_flat_at_zero(squares, 0.5);
}

void clip_examples(const FlatTree& tree, const Operand& max_norm) {
  const Call call("clip_per_example");
  const Tensor factors = clipping_factors(tree, max_norm);
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    tree[leaf] *= along_dim(factors.to(tree[leaf].dtype()), 0, tree[leaf].dim());
  }
}

void sum_clipped_examples(const FlatTree& tree, const Operand& max_norm) {
  const Call call("clipped_sum");
  const Tensor factors = clipping_factors(tree, max_norm);
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    Tensor& x = tree[leaf];
    x = contract(factors.to(x.dtype()), {0}, x, dim_range(0, x.dim()), dim_range(1, x.dim()));
  }
}

}  // namespace lamina::internal
