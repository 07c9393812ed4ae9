// The primitives that exist only for their derivatives.
#include <lamina/tensor/cpu/kernels.h>

namespace lamina::internal::cpu {

TensorList kernel(const PseudoInverse& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return std::move(operands[1]);
}

TensorList kernel(const Nondifferentiable& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return std::move(operands[0]);
}

}  // namespace lamina::internal::cpu
