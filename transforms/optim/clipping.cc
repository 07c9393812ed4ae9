#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/optim/clipping.h>
#include <lamina/transforms/optim/hyperparameter.h>
#include <lamina/transforms/tree/leaf_checks.h>

// Norms and contractions read a leaf once, in whatever order it lies in memory. Flattening it first would copy a
// convolution's per-sample gradients, which are not row-major.
namespace lamina::internal {
namespace {

/// What each example is multiplied by: `factors`, and then `unit`.
class Clipping {
 public:
  Clipping(const FlatTree& tree, const Operand& max_norm) {
    const Tensor limit = hyperparameter(max_norm, "max_norm", kNormLimit);
    const Tensor norms = norms_of_examples(tree).to(kFloat64);
    is_finite_ = isfinite(norms);
    // This never divides by a norm, which may be 0.
    factors_ = where(is_finite_, 1 / maximum(norms / limit, 1), 0);
    // A tiny limit over a large norm would underflow, so it is applied by itself.
    if (max_norm.scalar() && max_norm.scalar()->as<double>() >= 1e-3) return;
    unit_ = clamp(detach(limit), 1e-30, 1);
    factors_ /= *unit_;
  }

  const Tensor& is_finite() const { return is_finite_; }

  Tensor factors(DType dtype) const {
    // A subnormal factor has few digits, so it must be rounded down.
    return relu(factors_ - smallest_normal_of(dtype) * epsilon_of(dtype) / 2).to(dtype);
  }

  Tensor times_unit(Tensor x) const { return unit_ ? x * unit_->to(x.dtype()) : x; }

 private:
  Tensor is_finite_, factors_;
  std::optional<Tensor> unit_;
};

}  // namespace

Tensor norms_of_examples(const FlatTree& tree) {
  const Call call("per_example_norms");
  check_floating_leaves(tree, "the tree");
  common_size(tree, 0, " Each tensor must hold the examples along dim 0, as the result of vmap(grad(f)) does.");
  Tensors parts = tree.leaves();
  // The norm of the whole can be smooth where that of one leaf is not.
  const bool needs_curvature = std::ranges::any_of(parts, [](const Tensor& x) { return derivative_order(x) > 1; });
  for (Tensor& x : parts) {
    if (x.dim() == 1) x = unsqueeze(x, 1);
    x = needs_curvature ? flatten(x, 1) : unsqueeze(linalg::vector_norm(x, 2, dim_range(1, x.dim())), 1);
  }
  return linalg::vector_norm(cat(parts, 1), 2, 1);
}

void clip_examples(const FlatTree& tree, const Operand& max_norm) {
  const Call call("clip_per_example");
  const Clipping clipping(tree, max_norm);
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    Tensor& x = tree[leaf];
    const int rank = x.dim();
    const Tensor factors = along_dim(clipping.factors(x.dtype()), 0, rank);
    x = clipping.times_unit(where(along_dim(clipping.is_finite(), 0, rank), std::move(x), 0) * factors);
  }
}

void sum_clipped_examples(const FlatTree& tree, const Operand& max_norm) {
  const Call call("clipped_sum");
  const Clipping clipping(tree, max_norm);
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    Tensor& x = tree[leaf];
    const Contract weighted{{0}, dim_range(0, x.dim()), dim_range(1, x.dim()), /*ignores_non_finite=*/true};
    x = clipping.times_unit(apply_primitive(weighted, clipping.factors(x.dtype()), x));
  }
}

}  // namespace lamina::internal
