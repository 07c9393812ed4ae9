#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>

namespace lamina::internal {
namespace {

/// Whether each index is the last along `dim` that has its value.
Tensor is_last_of_its_kind(const Tensor& index, int dim) {
  const auto [sorted, order] = sort(index, dim);
  const Tensor is_at_end = eq(along_dim(arange(index.size(dim), kInt64), dim, index.dim()), index.size(dim) - 1);
  const Tensor ends_run = logical_or(ne(sorted, roll(sorted, -1, dim)), is_at_end);
  return apply_primitive(Put{.dim = dim, .is_unique = true}, zeros(index.shape(), kBool), ends_run, order);
}

}  // namespace

TensorList jvp_rule(const Put& p, const ForwardStep& step) {
  const Tensor& y = step.results[0];
  if (p.adds && !step.tangents[1].defined()) return std::move(step.tangents[0]);
  Tensor base = step.tangents[0].defined() ? std::move(step.tangents[0]) : zeros(y.shape(), y.dtype());
  Tensor source = step.tangents[1].defined() ? step.tangents[1] : everywhere(0, step.operands[1].shape(), y.dtype());
  return apply_primitive(p, std::move(base), std::move(source), step.operands[2]);
}

Reads vjp_reads(const Put& /*p*/, int /*operand*/) { return reads_operand(2); }

void vjp_rule(const Put& p, BackwardStep& step) {
  const Tensor& index = step.operand(2);
  if (step.wants(1)) {
    const Tensor read = expand(apply_primitive(Gather{p.dim}, step.cotangent(), index), step.shape(1));
    const bool all_sources_count = p.adds || p.is_unique;  // Otherwise later ones overwrite earlier ones.
    step.gradient(1).add(all_sources_count ? read : where(is_last_of_its_kind(index, p.dim), read, 0));
  }
  if (!step.wants(0)) return;
  Tensor kept = std::move(step.cotangent());
  if (!p.adds) kept = apply_primitive(p, std::move(kept), everywhere(0, step.shape(1), step.dtype(1)), index);
  step.gradient(0).add(std::move(kept));
}

}  // namespace lamina::internal
