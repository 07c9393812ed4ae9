#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/transforms/optim/clipping.h>
#include <lamina/transforms/optim/hyperparameter.h>
#include <lamina/transforms/tree/leaf_checks.h>

// Norms and contractions read a leaf once, in whatever order it lies in memory. Flattening it first would copy a
// convolution's per-sample gradients, which are not row-major.
namespace lamina::internal {
namespace {

/// What each example is multiplied by: a factor of its own, and then any unit that all share.
class ExampleScales {
 public:
  ExampleScales(const FlatTree& tree, const Operand& max_norm) {
    const Tensor limit = hyperparameter(max_norm, "max_norm", kNormLimit);
    const Tensor norms = norms_of_examples(tree).to(kFloat64);
    // Small norms are left out, since one of 0 can neither be divided by nor be differentiated twice.
    const Tensor is_over = norms > limit;
    factors_ = where(isfinite(norms), 1 / where(is_over, where(is_over, norms, 1) / limit, 1), 0);
    // A tiny limit over a large norm would underflow, so it is applied by itself.
    if (max_norm.scalar() && max_norm.scalar()->as<double>() >= 1e-3) return;
    unit_ = clamp(detach(limit), 1e-30, 1);
    factors_ /= *unit_;
  }

  ExampleScales(const FlatTree& tree, double max_norm, double stabilizer) : unit_(full({}, max_norm, kFloat64)) {
    const Tensor norms = norms_of_examples(tree).to(kFloat64);
    factors_ = where(isfinite(norms), 1 / (norms + stabilizer), 0);
  }

  void apply(const FlatTree& tree, bool sums) const {
    for (size_t leaf = 0; leaf < tree.size(); ++leaf) tree[leaf] = scaled(tree[leaf], sums);
  }

 private:
  Tensor scaled(const Tensor& x, bool sums) const {
    if (is_complex(x.dtype())) return from_pairs(scaled(as_pairs(x), sums));
    // Rounding the result to a half could take it past the limit.
    if (is_half(x.dtype())) return scaled(widened(x), sums);
    // A subnormal factor has few digits, so it must be rounded down.
    const Tensor factors = relu(factors_ - smallest_normal_of(x.dtype()) * epsilon_of(x.dtype()) / 2).to(x.dtype());
    const Contract product{{0}, dim_range(0, x.dim()), dim_range(sums ? 1 : 0, x.dim()), /*ignores_non_finite=*/true};
    Tensor result = apply_primitive(product, factors, x);
    return unit_ ? std::move(result) * unit_->to(x.dtype()) : result;
  }

  Tensor factors_;
  std::optional<Tensor> unit_;
};

}  // namespace

Tensor norms_of_examples(const FlatTree& tree) {
  const Call call("per_example_norms");
  check_floating_leaves(tree, "the tree");
  common_size(tree, 0, " Each tensor must hold the examples along dim 0, as the result of vmap(grad(f)) does.");
  const auto for_order = [](Tensors parts) {
    // The norm of the whole can be smooth where that of one leaf is not.
    const bool needs_curvature = std::ranges::any_of(parts, [](const Tensor& x) { return derivative_order(x) > 1; });
    for (Tensor& x : parts) {
      x = widened(pairs_if_complex(x.dim() == 1 ? unsqueeze(x, 1) : x));
      x = needs_curvature ? flatten(x, 1) : unsqueeze(linalg::vector_norm(x, 2, dim_range(1, x.dim())), 1);
    }
    return Tensors{linalg::vector_norm(cat(parts, 1), 2, 1)};
  };
  return by_derivative_order(for_order, tree.leaves())[0];
}

void clip_examples(const FlatTree& tree, const Operand& max_norm) {
  const Call call("clip_per_example");
  ExampleScales(tree, max_norm).apply(tree, /*sums=*/false);
}

void sum_clipped_examples(const FlatTree& tree, const Operand& max_norm) {
  const Call call("clipped_sum");
  ExampleScales(tree, max_norm).apply(tree, /*sums=*/true);
}

void sum_normalized_examples(const FlatTree& tree, double max_norm, double stabilizer) {
  ExampleScales(tree, max_norm, stabilizer).apply(tree, /*sums=*/true);
}

}  // namespace lamina::internal
