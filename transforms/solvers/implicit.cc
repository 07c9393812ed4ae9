#include <lamina/functorch/bodies/custom_rules.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/trace.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/solvers/implicit.h>
#include <lamina/transforms/solvers/linearization.h>

namespace lamina::internal {
namespace {

/// Operand 0 is the root, and the rest are what the residual captured. If the equation has an origin, its point is
/// last.
CustomRules root_rules(const char* call, const LinearOptions& options, const Subgraph& equation, bool has_origin,
                       bool origin_is_transposed) {
  const LeafFunction residual = [equation](const Tensors& operands) { return equation->replay(operands); };
  // Outer levels have attached their derivatives to the result, not to the operand.
  const auto at_root = [](const Point& at) {
    Tensors operands = at.operands;
    operands[0] = at.results[0];
    return operands;
  };
  const auto solve = [=](const Point& at, const Tensor& b, bool transposed) {
    const auto of_root = [&](const Tensor& x) { return residual(at_root({at.operands, {x}}))[0]; };
    std::optional<Linearization::Origin> origin;
    if (has_origin) origin = {at.operands.back(), origin_is_transposed};
    const LinearSolver linear(call, options);
    const Linearization jacobian(linear, of_root, at.results[0], transposed, origin);
    jacobian.check_regular();
    return -jacobian.solve(b);
  };
  return {.name = call,
          .evaluate = [](const Tensors& operands) { return Tensors{operands[0]}; },
          .vjp =
              [=](const Point& at, const Tensors& cotangents, const Flags& wanted) {
                return pull_through(residual, at_root(at), {solve(at, cotangents[0], /*transposed=*/true)}, wanted);
              },
          .jvp =
              [=](const Point& at, const Tensors& tangents) {
                const Tensor drift = push_through(residual, at_root(at), tangents).tangents[0];
                return Tensors{drift.defined() ? solve(at, drift, /*transposed=*/false) : Tensor()};
              }};
}

}  // namespace

Tensor implicit_root(const LinearSolver& linear, VectorFunction residual, absl::FunctionRef<Tensor()> solve,
                     const std::optional<Linearization::Origin>& origin) {
  const char* call = linear.call();
  const NestedCall nested(call);
  Tensor root = without_derivatives(call, solve);
  if (!is_differentiating()) return root;
  Trace at_root = trace(call, {root}, [&](const Tensors& x) { return Tensors{residual(x[0])}; });
  const Call scope(call);
  if (origin) at_root.inputs.push_back(origin->x);
  return apply_rules(
      root_rules(call, linear.options(), at_root.program, origin.has_value(), origin && origin->transposed),
      std::move(at_root.inputs))[0];
}

}  // namespace lamina::internal
