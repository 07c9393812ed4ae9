#include <lamina/autograd/rules/strong_zeros.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <vector>

namespace lamina::internal {
namespace {

/// For each matrix of a batch with `batch_rank` dims, whether any of the `directions` is nonzero there.
Tensor moving_matrices(std::span<const Tensor> directions, int batch_rank) {
  Tensor moves = full({}, false, kBool);
  for (const Tensor& t : directions) {
    if (t.defined()) moves = logical_or(moves, any(ne(t, 0), dim_range(batch_rank, t.dim())));
  }
  return moves;
}

Tensor muted_unless(const Tensor& moves, const Tensor& derivative) {
  Shape aligned = moves.shape();
  aligned.resize(derivative.dim(), 1);
  return Zeros{/*are_strong=*/true}.muted(derivative, reshape(moves, aligned));
}

}  // namespace

Tensor Zeros::muted(const Tensor& factor, const Tensor& other, const Dims& mixed_dims) const {
  if (!are_strong) return factor;
  return where(logical_or(any(ne(other, 0), mixed_dims, /*keepdim=*/true), isfinite(factor)), factor, 0);
}

Tensor Zeros::chained(Tensor t, const Tensor& slope) const {
  return are_strong ? muted(t, slope) * muted(slope, t) : std::move(t) * slope;
}

Tensor Zeros::muted_product(absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product, const Tensor& t,
                            const Tensor& x) const {
  if (!are_strong) return product(t, x);
  const auto count_terms = [&](const Tensor& in_t, const Tensor& in_x) {
    return product(in_t.to(t.dtype()), in_x.to(x.dtype()));
  };
  const Tensor finite_t = isfinite(t);
  const Tensor finite_x = isfinite(x);
  const Tensor true_singularities =
      count_terms(ne(t, 0), logical_not(finite_x)) + count_terms(logical_not(finite_t), ne(x, 0));
  return where(real(true_singularities) > 0, product(t, x), product(where(finite_t, t, 0), where(finite_x, x, 0)));
}

TensorList muted_matrix_jvp(absl::FunctionRef<TensorList()> rule, const ForwardStep& step) {
  const Tensor moves = moving_matrices(step.tangents, step.operands[0].dim() - 2);
  TensorList tangents = rule();
  for (Tensor& t : tangents) {
    if (t.defined()) t = muted_unless(moves, t);
  }
  return tangents;
}

void muted_matrix_vjp(absl::FunctionRef<void(BackwardStep&)> rule, BackwardStep& step) {
  TensorList cotangents;
  Saved saved;
  for (int i = 0; i < step.result_count(); ++i) {
    cotangents.push_back(step.cotangent(i));
    saved.results.push_back(step.result(i));
  }
  const int batch_rank = rank_of(step.shape(0)) - 2;
  const Tensor moves = moving_matrices(cotangents, batch_rank);
  // The rule sees every operand with the whole batch, so that a shared one's gradients are muted before they are
  // summed.
  for (int i = 0; i < step.operand_count(); ++i) {
    const Shape shape = joined(moves.shape(), Shape(step.shape(i).begin() + batch_rank, step.shape(i).end()));
    const Tensor& x = step.operand(i);
    saved.operands.push_back(
        {step.wants(i) ? i : kUntracked, shape, step.dtype(i), x.defined() ? expand(x, shape) : x});
  }
  std::vector<Gradient> gradients(step.operand_count());
  BackwardStep unshared(saved, cotangents, gradients, step.zeros, step.usages());
  rule(unshared);
  for (int i = 0; i < step.operand_count(); ++i) {
    const Tensor gradient = gradients[i].take();
    if (gradient.defined()) step.gradient(i).add(sum_to(muted_unless(moves, gradient), step.shape(i)));
  }
}

}  // namespace lamina::internal
