// The fused primitives that normalise rows. The Jacobians of softmax and of standardisation are symmetric, so one
// `RowSlope` serves both modes.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>

namespace lamina::internal {
namespace {

Tensor row_slope(Zeros zeros, const RowSlope& p, Tensor t, const Tensor& y) {
  Tensor muted_y = zeros.muted(y, t, p.dim);
  // Softmax has no slope by an element whose probability is 0.
  if (zeros.are_strong && p.softmax) t = zeros.muted(t, y);
  return apply_primitive(p, std::move(t), std::move(muted_y));
}

Tensor softmax_product(Zeros zeros, Tensor t, const Tensor& y, int dim) {
  return row_slope(zeros, {dim, /*softmax=*/true}, std::move(t), y);
}

/// The slopes of `y`, the `LogSumExp` of `x`. A sum whose terms are all 0 has none to share its derivative among.
Tensor shares_of_total(const Tensor& x, const Tensor& y, int dim) {
  const Tensor is_empty = eq(y, -INFINITY);
  return where(is_empty, 0, softmax(where(is_empty, 0, x), dim));
}

/// The Hessian of the cross entropy times `t`.
Tensor curvature_product(Zeros zeros, const CrossEntropy& p, const Tensor& t, const Tensor& logits,
                         const Tensor& target) {
  return where(unsqueeze(ne(target, p.ignore_index), p.dim), softmax_product(zeros, t, softmax(logits, p.dim), p.dim),
               0);
}

/// The inner product in the formula of a `RowSlope`.
Tensor inner(Zeros zeros, const RowSlope& p, const Tensor& a, const Tensor& b) {
  const Tensor products = zeros.chained(a, b);
  return p.softmax ? sum(products, p.dim, /*keepdim=*/true) : mean(products, p.dim, /*keepdim=*/true);
}

/// What multiplies y in that formula.
Tensor factor_of_y(Zeros zeros, const RowSlope& p, const Tensor& t, const Tensor& y) {
  return p.softmax ? t - inner(zeros, p, t, y) : -inner(zeros, p, t, y);
}

}  // namespace

// The Jacobian of log_softmax is a projection, so applying it twice changes nothing but the rounding. That matters
// where a probability is near 1: the first pass cancels there, and the second restores that element from all the
// others.
TensorList jvp_rule(const Softmax& p, const ForwardStep& step) {
  Tensor& t = step.tangents[0];
  const Tensor& y = step.results[0];
  if (!p.log) return softmax_product(step.zeros, std::move(t), y, p.dim);
  const Tensor weights = exp(y);
  const auto project = [&](Tensor u) {
    const Tensor average = sum(step.zeros.chained(u, weights), p.dim, /*keepdim=*/true);
    return std::move(u) - average;
  };
  return project(project(std::move(t)));
}

Reads vjp_reads(const Softmax& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const Softmax& p, BackwardStep& step) {
  Tensor& t = step.cotangent();
  const Tensor& y = step.result();
  if (!p.log) return step.gradient(0).add(softmax_product(step.zeros, std::move(t), y, p.dim));
  const Tensor weights = exp(y);
  const auto project = [&](Tensor u) {
    const Tensor shares = step.zeros.chained(sum(u, p.dim, /*keepdim=*/true), weights);
    return std::move(u) - shares;
  };
  step.gradient(0).add(project(project(std::move(t))));
}

TensorList jvp_rule(const LogSumExp& p, const ForwardStep& step) {
  const Tensor shares = shares_of_total(step.operands[0], step.results[0], p.dim);
  return sum(step.zeros.chained(step.tangents[0], shares), p.dim, /*keepdim=*/true);
}

Reads vjp_reads(const LogSumExp& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const LogSumExp& p, BackwardStep& step) {
  step.gradient(0).add(step.zeros.chained(step.cotangent(), shares_of_total(step.operand(0), step.result(), p.dim)));
}

TensorList jvp_rule(const CrossEntropy& p, const ForwardStep& step) {
  const Tensor& t = step.tangents[0];
  return {sum(step.zeros.chained(t, step.results[1]), p.dim),
          curvature_product(step.zeros, p, t, step.operands[0], step.operands[1])};
}

Reads vjp_reads(const CrossEntropy& /*p*/, int /*operand*/) {
  return reads_operand(0) | reads_operand(1) | kReadsResults;
}

void vjp_rule(const CrossEntropy& p, BackwardStep& step) {
  if (const Tensor& t = step.cotangent(0); t.defined()) {
    const Tensor column = t.dim() == 0 ? t : unsqueeze(t, p.dim);
    step.gradient(0).add(step.zeros.chained(column, step.result(1)));
  }
  if (const Tensor& t = step.cotangent(1); t.defined()) {
    step.gradient(0).add(curvature_product(step.zeros, p, t, step.operand(0), step.operand(1)));
  }
}

TensorList jvp_rule(const Standardize& p, const ForwardStep& step) {
  const RowSlope slope{p.dim, /*softmax=*/false};
  const Tensor& t = step.tangents[0];
  const Tensor& y = step.results[0];
  const Tensor& scale = step.results[1];
  return {step.zeros.chained(row_slope(step.zeros, slope, t, y), scale),
          step.zeros.chained(step.zeros.chained(inner(step.zeros, slope, t, y), scale), -scale)};
}

Reads vjp_reads(const Standardize& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const Standardize& p, BackwardStep& step) {
  const Tensor& y = step.result(0);
  const Tensor& scale = step.result(1);
  if (Tensor& t = step.cotangent(0); t.defined()) {
    step.gradient(0).add(step.zeros.chained(row_slope(step.zeros, {p.dim, /*softmax=*/false}, std::move(t), y), scale));
  }
  if (const Tensor& t = step.cotangent(1); t.defined()) {
    Tensor row_factor = step.zeros.chained(step.zeros.chained(t, scale), scale) / -y.size(p.dim);
    step.gradient(0).add(step.zeros.chained(std::move(row_factor), y));
  }
}

TensorList jvp_rule(const RowSlope& p, const ForwardStep& step) {
  const Tensor& t = step.operands[0];
  const Tensor& y = step.operands[1];
  const Tensor& dy = step.tangents[1];
  return add_tangents(step.tangents[0].defined() ? row_slope(step.zeros, p, step.tangents[0], y) : Tensor(),
                      dy.defined() ? step.zeros.chained(dy, factor_of_y(step.zeros, p, t, y)) -
                                         step.zeros.chained(inner(step.zeros, p, t, dy), y)
                                   : Tensor());
}

Reads vjp_reads(const RowSlope& /*p*/, int operand) {
  return operand == 0 ? reads_operand(1) : reads_operand(0) | reads_operand(1);
}

void vjp_rule(const RowSlope& p, BackwardStep& step) {
  const Tensor& cotangent = step.cotangent();
  const Tensor& t = step.operand(0);
  const Tensor& y = step.operand(1);
  if (step.wants(0)) step.gradient(0).add(row_slope(step.zeros, p, cotangent, y));
  if (step.wants(1)) {
    step.gradient(1).add(step.zeros.chained(cotangent, factor_of_y(step.zeros, p, t, y)) -
                         step.zeros.chained(inner(step.zeros, p, cotangent, y), t));
  }
}

}  // namespace lamina::internal
