#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/primitives/shape_rules.h>

namespace lamina::internal {

TensorList dispatch(Primitive primitive, std::span<Tensor> operands) {
  Interpreter* innermost = nullptr;
  for (Tensor& operand : operands) {
    const Wrapper* wrapper = live_wrapper(operand);
    if (wrapper != nullptr && (innermost == nullptr || wrapper->interpreter().level() > innermost->level())) {
      innermost = &wrapper->interpreter();
    }
  }
  if (innermost != nullptr) return innermost->process(primitive, operands);
  return primitive.visit(
      [&](const auto& p) -> TensorList { return cpu::kernel(p, operands, shape_rule(p, operands)); });
}

}  // namespace lamina::internal
