// The primitives that combine the elements along some dims, and are not linear.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

/// `y`, a reduction of `x` over `dims`, shaped to broadcast against it.
Tensor unreduced(const Tensor& y, const Tensor& x, const Dims& dims) {
  return reshape(y, reduced_shape(x.shape(), dims, /*keepdim=*/true));
}

/// `t` times each element's share of an extremum's derivative. An element that lost gets 0 even if `t` is infinite.
Tensor times_shares(Zeros zeros, const Tensor& t, const Extremum& p, const Tensor& x, const Tensor& y) {
  const Tensor ties = eq(x, unreduced(y, x, p.dims)).to(x.dtype());
  const Tensor shares = ties / sum(ties, p.dims, /*keepdim=*/true);
  return zeros.chained(where_positive(t, shares), shares);
}

/// The slopes of `y`, the norm of `x`, where that is not 0.
Tensor direction_of(const Norm& p, const Tensor& x, const Tensor& y) {
  return x / unreduced(where(eq(y, 0), 1, y), x, p.dims);
}

/// `x` moved one place along `dim`, backwards if `reverse`, with `first` in the gap.
Tensor shifted(const Tensor& x, int dim, bool reverse, int first) {
  if (x.size(dim) == 0) return x;
  const Tensor gap = expand(full({}, first, x.dtype()), with_size(x.shape(), dim, 1));
  const Tensor rest = narrow(x, dim, reverse ? 1 : 0, x.size(dim) - 1);
  return reverse ? cat({rest, gap}, dim) : cat({gap, rest}, dim);
}

/// The y[i - 1] that each a[i] multiplies.
Tensor previous(const Recurrence& p, const Tensor& y) { return shifted(y, p.dim, p.reverse, p.from_one ? 1 : 0); }

}  // namespace

TensorList jvp_rule(const Extremum& p, const ForwardStep& step) {
  return sum(times_shares(step.zeros, step.tangents[0], p, step.operands[0], step.results[0]), p.dims, p.keepdim);
}

Reads vjp_reads(const Extremum& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Extremum& p, BackwardStep& step) {
  const Tensor& x = step.operand(0);
  step.gradient(0).add(times_shares(step.zeros, unreduced(step.cotangent(), x, p.dims), p, x, step.result()));
}

TensorList jvp_rule(const Norm& p, const ForwardStep& step) {
  const Tensor& y = step.results[0];
  return where(eq(y, 0), 0,
               sum(step.zeros.chained(step.tangents[0], direction_of(p, step.operands[0], y)), p.dims, p.keepdim));
}

Reads vjp_reads(const Norm& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Norm& p, BackwardStep& step) {
  const Tensor& x = step.operand(0);
  const Tensor t = unreduced(where(eq(step.result(), 0), 0, step.cotangent()), x, p.dims);
  step.gradient(0).add(step.zeros.chained(t, direction_of(p, x, step.result())));
}

TensorList jvp_rule(const Recurrence& p, const ForwardStep& step) {
  const Tensor through_a =
      step.tangents[0].defined() ? step.zeros.chained(step.tangents[0], previous(p, step.results[0])) : Tensor();
  const Recurrence linear{.dim = p.dim, .reverse = p.reverse, .strong_zeros = step.zeros.are_strong};
  return apply_primitive(linear, step.operands[0], add_tangents(through_a, step.tangents[1]));
}

Reads vjp_reads(const Recurrence& /*p*/, int operand) {
  return operand == 0 ? reads_operand(0) | kReadsResults : reads_operand(0);
}

void vjp_rule(const Recurrence& p, BackwardStep& step) {
  const Tensor next_factors = shifted(step.operand(0), p.dim, !p.reverse, 0);
  const Recurrence transposed{.dim = p.dim, .reverse = !p.reverse, .strong_zeros = step.zeros.are_strong};
  const Tensor adjoint = apply_primitive(transposed, next_factors, step.cotangent());
  if (step.wants(0)) step.gradient(0).add(step.zeros.chained(adjoint, previous(p, step.result())));
  if (step.wants(1)) step.gradient(1).add(adjoint);
}

}  // namespace lamina::internal
