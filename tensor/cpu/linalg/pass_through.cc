// The primitives that exist only for their derivatives.
#include <lamina/tensor/backend/kernels.h>

namespace lamina::internal::backend {

TensorList kernel(const PseudoInverse& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return std::move(operands[1]);
}

TensorList kernel(const Nondifferentiable& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return std::move(operands[0]);
}

}  // namespace lamina::internal::backend
