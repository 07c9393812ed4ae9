#include <lamina/autograd/rules/rules.h>
#include <lamina/functorch/levels/laplacian_level.h>
#include <lamina/functorch/taylor/expansion.h>
#include <lamina/functorch/taylor/term_rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina::internal {

TensorList LaplacianLevel::process(Primitive primitive, std::span<Tensor> operands) {
  if (const Jit* call = primitive.get_if<Jit>()) return to_list(call->body->replay(moved_from(operands)));
  return JetLevel::process(primitive, operands);
}

Tensor LaplacianLevel::mean_over_directions(const Tensor& x) const {
  if (!x.defined()) return x;
  const auto [value, batch_dim] = directions_.unwrap(x);
  return batch_dim ? mean(value, *batch_dim) : value;
}

SeriesList LaplacianLevel::expand(Primitive primitive, const SeriesList& operands) {
  const Binary* binary = primitive.get_if<Binary>();
  const bool is_curved = (primitive.is_one_of<Unary>() && !is_piecewise_linear(primitive)) ||
                         (binary != nullptr && binary->function == Binary::kConstantPower);
  if (is_curved && !zeros_are_strong() && operands[0].moves() && operands[0].terms[0].defined())
    return {expand_elementwise(primitive, operands)};
  SeriesList results = JetLevel::expand(primitive, operands);
  for (Series& result : results) {
    if (result.moves()) result.terms[1] = mean_over_directions(result.terms[1]);
  }
  return results;
}

/// The function's own slope and curvature are the same in every direction, so they are found once.
Series LaplacianLevel::expand_elementwise(Primitive primitive, SeriesList operands) const {
  const Tensor& value = operands[0].value;
  const Tensors x = std::exchange(operands[0].terms, {everywhere(1, value.shape(), value.dtype()), Tensor()});
  Series y = expand_primitive(primitive, operands, 2)[0];
  if (!y.moves()) return y;
  const auto times = [](const Tensor& a, const Tensor& b) { return a.defined() && b.defined() ? a * b : Tensor(); };
  y.terms = {y.terms[0] * x[0],
             add_tangents(times(y.terms[0], x[1]), times(y.terms[1], mean_over_directions(square(x[0]))))};
  return y;
}

}  // namespace lamina::internal
