#include <lamina/autograd/forward.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/rules/strong_zeros.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>

namespace lamina::internal {

TensorList tangents_of(Primitive primitive, const ForwardStep& step) {
  if (std::ranges::none_of(step.results, is_inexact, &Tensor::dtype)) return {};
  const ScopedValue blamed(differentiated_operation, operation_to_blame());
  return primitive.visit([&]<class P>(const P& p) -> TensorList {
    if constexpr (Differentiable<P>) {
      const auto rule = [&] { return jvp_rule(p, step); };
      return kMixesMatrices<P> && step.zeros.are_strong ? muted_matrix_jvp(rule, step) : rule();
    }
    return {};
  });
}

Duals apply_forward(Primitive primitive, std::span<Tensor> operands, std::span<Tensor> tangents) {
  const bool moves = std::ranges::any_of(tangents, &Tensor::defined);
  TensorList kept = moves ? TensorList(operands.begin(), operands.end()) : TensorList();
  // The rule of `Put` does not read the base. Letting go of it lets the kernel write in place.
  if (moves && primitive.is_one_of<Put>()) kept[0] = Tensor();
  Duals duals{dispatch(primitive, operands), {}};
  if (moves)
    duals.tangents = tangents_of(primitive, {kept, duals.values, tangents, Zeros{Interpreter::zeros_are_strong()}});
  duals.tangents.resize(duals.values.size());
  return duals;
}

}  // namespace lamina::internal
