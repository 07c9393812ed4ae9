// Solutions of linear systems, and functions of a matrix.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>
#include <limits>

namespace lamina::internal {
namespace {

/// db - da x. Differentiating a x = b shows that this is a dx.
Tensor imbalance(const Tensor& da, const Tensor& db, const Tensor& x) {
  return add_tangents(db, da.defined() ? -matmul(da, x) : Tensor());
}

Tensor part_that_is_read(const SolveTriangular& p, const Tensor& a) {
  return p.upper ? triu(a, p.unit ? 1 : 0) : tril(a, p.unit ? -1 : 0);
}

Tensor determinant_gradient(const Determinant& p, const Tensor& a) {
  if (p.log) return transposed(inverse(a));
  const TensorList bases = factorize(Diagonalize{}, a);
  return apply_primitive(Cofactors{}, a, bases[0], bases[1], bases[2]);
}

/// A higher derivative is symmetric in its directions, so one product serves both modes: for the matrix, `t` is one
/// more direction, and for a direction it takes its place.
Tensor cofactors_partial(TensorList operands, int by, const Tensor& t) {
  if (by == 0) {
    operands.push_back(t);
  } else {
    operands[by] = t;
  }
  return dispatch(Cofactors{}, operands).front();
}

/// The derivative of the exponential at `a` along `t`, which is the upper right block of exp([[a, t], [0, a]]).
Tensor exp_derivative(const Tensor& a, const Tensor& t) {
  // A large direction would cause needless squarings, and the result is linear in it.
  const Tensor size = sum(abs(detach(t)), {-2, -1}, /*keepdim=*/true);
  const Tensor scale = where(size > 0, size, 1);
  const Tensor block = cat({cat({a, t / scale}, -1), cat({zeros_like(a), a}, -1)}, -2);
  const int64_t n = a.size(-1);
  return narrow(narrow(apply_primitive(MatrixExp{}, block), -2, 0, n), -1, n, n) * scale;
}

/// The derivative of `x`, the pseudo-inverse of `a`, along `t` (Golub and Pereyra, 1973). The products are ordered so
/// that a tall `a` never gives a square as large as its height.
Tensor pseudo_inverse_derivative(const Tensor& a, const Tensor& x, const Tensor& t) {
  if (a.size(-2) < a.size(-1)) return adjoint(pseudo_inverse_derivative(adjoint(a), adjoint(x), adjoint(t)));
  const Tensor xt = matmul(x, t);
  const Tensor outside_range = matmul(matmul(x, adjoint(x)), adjoint(t - matmul(a, xt)));
  const Tensor within_kernel = adjoint(xt - matmul(xt, matmul(x, a)));
  return matmul(within_kernel - xt, x) + outside_range;
}

Tensor nan_where(Zeros zeros, const Tensor& mask, const Tensor& t) {
  return zeros.chained(t, nan_factor(mask, t.dtype()));
}

}  // namespace

TensorList jvp_rule(const Solve& p, const ForwardStep& step) {
  const Tensor& da = step.tangents[0];
  const Tensor b = imbalance(da.defined() ? transposed_if(p.transposed, da) : da, step.tangents[1], step.results[0]);
  return apply_primitive(p, step.operands[0], b, step.operands[2], step.operands[3]);
}

Reads vjp_reads(const Solve& /*p*/, int operand) {
  return reads_operand(0) | reads_operand(2) | reads_operand(3) | (operand == 0 ? kReadsResults : kReadsNothing);
}

void vjp_rule(const Solve& p, BackwardStep& step) {
  const Tensor t =
      apply_primitive(Solve{!p.transposed}, step.operand(0), step.cotangent(), step.operand(2), step.operand(3));
  if (step.wants(0)) {
    step.gradient(0).add(sum_to(transposed_if(p.transposed, -matmul(t, transposed(step.result()))), step.shape(0)));
  }
  if (step.wants(1)) step.gradient(1).add(sum_to(t, step.shape(1)));
}

TensorList jvp_rule(const SolveTriangular& p, const ForwardStep& step) {
  const Tensor& da = step.tangents[0];
  const Tensor b = imbalance(da.defined() ? part_that_is_read(p, da) : da, step.tangents[1], step.results[0]);
  return apply_primitive(p, step.operands[0], b);
}

Reads vjp_reads(const SolveTriangular& /*p*/, int operand) {
  return reads_operand(0) | (operand == 0 ? kReadsResults : kReadsNothing);
}

void vjp_rule(const SolveTriangular& p, BackwardStep& step) {
  const Tensor t = apply_primitive(SolveTriangular{!p.upper, p.unit}, transposed(step.operand(0)), step.cotangent());
  if (step.wants(0)) {
    step.gradient(0).add(part_that_is_read(p, sum_to(-matmul(t, transposed(step.result())), step.shape(0))));
  }
  if (step.wants(1)) step.gradient(1).add(sum_to(t, step.shape(1)));
}

TensorList jvp_rule(const Determinant& p, const ForwardStep& step) {
  Tensor tangent = sum(determinant_gradient(p, step.operands[0]) * step.tangents[0], {-2, -1});
  if (!p.log) return tangent;
  return {is_complex(tangent.dtype()) ? imaginary_term(tangent) * step.results[0] : Tensor(), real(tangent)};
}

Reads vjp_reads(const Determinant& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Determinant& p, BackwardStep& step) {
  Tensor t = step.cotangent(p.log ? 1 : 0);
  if (p.log && is_complex(step.dtype(0)) && step.cotangent(0).defined())
    t = add_tangents(std::move(t), imaginary_term(step.cotangent(0) * step.result(0)));
  if (t.defined()) step.gradient(0).add(as_column(as_column(t)) * determinant_gradient(p, step.operand(0)));
}

TensorList jvp_rule(const Cofactors& /*p*/, const ForwardStep& step) {
  const TensorList operands(step.operands.begin(), step.operands.end());
  Tensor total;
  for (int i = 0; i < std::ssize(operands); ++i) {
    const Tensor& t = step.tangents[i];
    if (t.defined()) total = add_tangents(std::move(total), cofactors_partial(operands, i, t));
  }
  return total;
}

Reads vjp_reads(const Cofactors& /*p*/, int /*operand*/) { return kReadsAllOperands; }

void vjp_rule(const Cofactors& /*p*/, BackwardStep& step) {
  TensorList operands;
  for (int i = 0; i < step.operand_count(); ++i) operands.push_back(step.operand(i));
  for (int i = 0; i < step.operand_count(); ++i) {
    if (step.wants(i)) step.gradient(i).add(sum_to(cofactors_partial(operands, i, step.cotangent()), step.shape(i)));
  }
}

TensorList jvp_rule(const MatrixExp& /*p*/, const ForwardStep& step) {
  return exp_derivative(step.operands[0], step.tangents[0]);
}

Reads vjp_reads(const MatrixExp& /*p*/, int /*operand*/) { return reads_operand(0); }

void vjp_rule(const MatrixExp& /*p*/, BackwardStep& step) {
  step.gradient(0).add(exp_derivative(transposed(step.operand(0)), step.cotangent()));
}

TensorList jvp_rule(const PseudoInverse& /*p*/, const ForwardStep& step) {
  return pseudo_inverse_derivative(step.operands[0], step.results[0], step.tangents[0]);
}

Reads vjp_reads(const PseudoInverse& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const PseudoInverse& /*p*/, BackwardStep& step) {
  // The derivative's transpose is the derivative at the transposed matrix.
  const Tensor t = pseudo_inverse_derivative(adjoint(step.operand(0)), adjoint(step.result()), step.cotangent());
  step.gradient(0).add(sum_to(t, step.shape(0)));
}

TensorList jvp_rule(const Nondifferentiable& /*p*/, const ForwardStep& step) {
  return nan_where(step.zeros, step.operands[1], step.tangents[0]);
}

Reads vjp_reads(const Nondifferentiable& /*p*/, int /*operand*/) { return reads_operand(1); }

void vjp_rule(const Nondifferentiable& /*p*/, BackwardStep& step) {
  step.gradient(0).add(nan_where(step.zeros, logical_and(step.operand(1), step.usages()[0]), step.cotangent()));
}

}  // namespace lamina::internal
