// A linear primitive is its own jvp, and its transpose is the vjp.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

/// A second operand, where there is one, holds indices.
TensorList apply_to_tangent(Primitive primitive, const ForwardStep& step) {
  TensorList operands = {std::move(step.tangents[0])};
  operands.append(step.operands.begin() + 1, step.operands.end());
  return dispatch(primitive, operands);
}

}  // namespace

#define LAMINA_DEFINE(P)                                                                         \
  TensorList jvp_rule(const P& p, const ForwardStep& step) { return apply_to_tangent(p, step); } \
  Reads vjp_reads(const P& /*p*/, int /*operand*/) { return reads_operand(1); }
LAMINA_LINEAR_PRIMITIVES(LAMINA_DEFINE)
#undef LAMINA_DEFINE

void vjp_rule(const Reshape& /*p*/, BackwardStep& step) {
  step.gradient(0).add(apply_primitive(Reshape{step.shape(0)}, std::move(step.cotangent())));
}

void vjp_rule(const Permute& p, BackwardStep& step) {
  Permute inverse = p;
  for (int dim = 0; dim < std::ssize(p.dims); ++dim) inverse.dims[p.dims[dim]] = dim;
  step.gradient(0).add(apply_primitive(inverse, std::move(step.cotangent())));
}

void vjp_rule(const Pairs& p, BackwardStep& step) {
  step.gradient(0).add(apply_primitive(Pairs{!p.to_complex}, std::move(step.cotangent())));
}

void vjp_rule(const Fourier& p, BackwardStep& step) {
  Fourier transposed = p;
  transposed.inverse = !p.inverse;
  const Tensor& t = step.cotangent();
  if (p.kind == Fourier::kOfComplex) return step.gradient(0).add(apply_primitive(transposed, t));
  // Half a spectrum stands for each frequency and its mirror image, unless they are the same.
  const Tensor frequency = along_dim(arange(p.size / 2 + 1, kInt64), p.dim, t.dim());
  const Tensor has_mirror_image = (frequency > 0) & (2 * frequency < p.size);
  const Tensor copies = (1 + has_mirror_image.to(kInt64)).to(real_dtype(t.dtype()));
  transposed.kind = p.kind == Fourier::kOfReal ? Fourier::kToReal : Fourier::kOfReal;
  step.gradient(0).add(p.kind == Fourier::kOfReal ? apply_primitive(transposed, t / copies)
                                                  : apply_primitive(transposed, t) * copies);
}

void vjp_rule(const Expand& /*p*/, BackwardStep& step) {
  step.gradient(0).add(sum_to(step.cotangent(), step.shape(0)));
}

void vjp_rule(const Narrow& p, BackwardStep& step) {
  step.gradient(0).add_slice(p, step.shape(0)[p.dim], std::move(step.cotangent()));
}

void vjp_rule(const Gather& p, BackwardStep& step) {
  step.gradient(0).add_scattered({p.dim, step.shape(0), p.rules}, std::move(step.cotangent()), step.operand(1));
}

void vjp_rule(const ScatterAdd& p, BackwardStep& step) {
  step.gradient(0).add(
      expand(apply_primitive(Gather{p.dim, p.rules}, step.cotangent(), step.operand(1)), step.shape(0)));
}

void vjp_rule(const Sum& p, BackwardStep& step) {
  const Shape& shape = step.shape(0);
  // Broadcasting restores leading dims by itself.
  const bool leading = std::ranges::max(p.dims) < std::ssize(p.dims);
  const Tensor& t = step.cotangent();
  step.gradient(0).add(expand(leading ? t : reshape(t, reduced_shape(shape, p.dims, /*keepdim=*/true)), shape));
}

TensorList jvp_rule(const MoveExamples& p, const ForwardStep& step) { return apply_to_tangent(p, step); }

Reads vjp_reads(const MoveExamples& /*p*/, int /*operand*/) { return reads_operand(1); }

void vjp_rule(const MoveExamples& p, BackwardStep& step) {
  step.gradient(0).add(
      apply_primitive(MoveExamples{!p.joins, p.dim, p.count}, std::move(step.cotangent()), step.operand(1)));
}

TensorList jvp_rule(const Assemble& p, const ForwardStep& step) {
  Assemble moving{.dim = p.dim, .size = p.size, .ranges = {}};
  TensorList tangents;
  for (size_t i = 0; i < p.ranges.size(); ++i) {
    if (!step.tangents[i].defined()) continue;
    moving.ranges.push_back(p.ranges[i]);
    tangents.push_back(std::move(step.tangents[i]));
  }
  return dispatch(moving, tangents);
}

Reads vjp_reads(const Assemble& /*p*/, int /*operand*/) { return kReadsNothing; }

void vjp_rule(const Assemble& p, BackwardStep& step) {
  for (int i = 0; i < step.operand_count(); ++i) {
    if (step.wants(i)) step.gradient(i).add(apply_primitive(Narrow{p.dim, p.ranges[i]}, step.cotangent()));
  }
}

}  // namespace lamina::internal
