// The fused primitives that normalise rows. The Jacobians of softmax and of standardisation are symmetric, so one
// `RowSlope` serves both modes.
#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/rules/strong_zeros.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

Tensor softmax_product(Tensor t, const Tensor& y, int dim) {
  Tensor weights = muted(y, t, dim);
  return apply_primitive(RowSlope{dim, /*softmax=*/true}, std::move(t), std::move(weights));
}

/// The Hessian of the cross entropy times `t`.
Tensor curvature_product(const CrossEntropy& p, const Tensor& t, const Tensor& logits, const Tensor& target) {
  return where(unsqueeze(ne(target, p.ignore_index), p.dim), softmax_product(t, softmax(logits, p.dim), p.dim), 0);
}

/// The inner product in the formula of a `RowSlope`.
Tensor inner(const RowSlope& p, const Tensor& a, const Tensor& b) {
  return p.softmax ? sum(a * b, p.dim, /*keepdim=*/true) : mean(a * b, p.dim, /*keepdim=*/true);
}

/// What multiplies y in that formula.
Tensor factor_of_y(const RowSlope& p, const Tensor& t, const Tensor& y) {
  return p.softmax ? t - inner(p, t, y) : -inner(p, t, y);
}

}  // namespace

TensorList jvp_rule(const Softmax& p, const ForwardStep& step) {
  Tensor& t = step.tangents[0];
  const Tensor& y = step.results[0];
  return p.log ? t - sum(t * muted(exp(y), t), p.dim, /*keepdim=*/true) : softmax_product(std::move(t), y, p.dim);
}

Reads vjp_reads(const Softmax& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const Softmax& p, BackwardStep& step) {
  Tensor& t = step.cotangent();
  const Tensor& y = step.result();
  step.gradient(0).add(p.log ? t - muted(exp(y), t, p.dim) * sum(t, p.dim, /*keepdim=*/true)
                             : softmax_product(std::move(t), y, p.dim));
}

TensorList jvp_rule(const CrossEntropy& p, const ForwardStep& step) {
  const Tensor& t = step.tangents[0];
  return {sum(t * muted(step.results[1], t), p.dim), curvature_product(p, t, step.operands[0], step.operands[1])};
}

Reads vjp_reads(const CrossEntropy& /*p*/, int /*operand*/) {
  return reads_operand(0) | reads_operand(1) | kReadsResults;
}

void vjp_rule(const CrossEntropy& p, BackwardStep& step) {
  if (const Tensor& t = step.cotangent(0); t.defined()) {
    const Tensor column = t.dim() == 0 ? t : unsqueeze(t, p.dim);
    step.gradient(0).add(column * muted(step.result(1), column));
  }
  if (const Tensor& t = step.cotangent(1); t.defined()) {
    step.gradient(0).add(curvature_product(p, t, step.operand(0), step.operand(1)));
  }
}

TensorList jvp_rule(const Standardize& p, const ForwardStep& step) {
  const RowSlope slope{p.dim, /*softmax=*/false};
  const Tensor& t = step.tangents[0];
  const Tensor y = muted(step.results[0], t, p.dim);
  const Tensor scale = muted(step.results[1], t, p.dim);
  return {apply_primitive(slope, t, y) * scale, -square(scale) * inner(slope, t, y)};
}

Reads vjp_reads(const Standardize& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const Standardize& p, BackwardStep& step) {
  const Tensor& y = step.result(0);
  const Tensor& scale = step.result(1);
  if (Tensor& t = step.cotangent(0); t.defined()) {
    const Tensor muted_y = muted(y, t, p.dim);
    const Tensor muted_scale = muted(scale, t, p.dim);
    step.gradient(0).add(apply_primitive(RowSlope{p.dim, /*softmax=*/false}, std::move(t), muted_y) * muted_scale);
  }
  if (const Tensor& t = step.cotangent(1); t.defined()) step.gradient(0).add(y * (t * square(scale) / -y.size(p.dim)));
}

TensorList jvp_rule(const RowSlope& p, const ForwardStep& step) {
  const Tensor& t = step.operands[0];
  const Tensor& y = step.operands[1];
  const Tensor& dy = step.tangents[1];
  return add_tangents(step.tangents[0].defined() ? apply_primitive(p, step.tangents[0], y) : Tensor(),
                      dy.defined() ? dy * factor_of_y(p, t, y) - y * inner(p, t, dy) : Tensor());
}

Reads vjp_reads(const RowSlope& /*p*/, int operand) {
  return operand == 0 ? reads_operand(1) : reads_operand(0) | reads_operand(1);
}

void vjp_rule(const RowSlope& p, BackwardStep& step) {
  const Tensor& cotangent = step.cotangent();
  const Tensor& t = step.operand(0);
  const Tensor& y = step.operand(1);
  if (step.wants(0)) step.gradient(0).add(apply_primitive(p, cotangent, y));
  if (step.wants(1)) step.gradient(1).add(cotangent * factor_of_y(p, t, y) - t * inner(p, cotangent, y));
}

}  // namespace lamina::internal
