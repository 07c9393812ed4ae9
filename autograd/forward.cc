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
  const ScopedValue blamed(differentiated_operation,
                           differentiated_operation != nullptr ? differentiated_operation : Call::current());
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
  // Its rule does not read the base, which the kernel can then write in place.
  if (moves && primitive.get_if<Put>() != nullptr) kept[0] = Tensor();
  Duals duals{dispatch(primitive, operands), {}};
  if (moves)
    duals.tangents = tangents_of(primitive, {kept, duals.values, tangents, Zeros{Interpreter::zeros_are_strong()}});
  duals.tangents.resize(duals.values.size());
  return duals;
}

}  // namespace lamina::internal
