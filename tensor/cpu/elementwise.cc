#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/map.h>

namespace lamina::internal::cpu {

TensorList kernel(const Unary& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map(unary_kernel(p.function, operands[0].dtype()), operands, std::move(results[0]));
}

TensorList kernel(const Binary& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map(binary_kernel(p.function, operands[0].dtype()), operands, std::move(results[0]));
}

TensorList kernel(const Where& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map(where_kernel(operands[1].dtype()), operands, std::move(results[0]));
}

TensorList kernel(const Cast& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map(cast_kernel(operands[0].dtype(), p.dtype), operands, std::move(results[0]));
}

TensorList kernel(const Detach& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return std::move(operands[0]);
}

}  // namespace lamina::internal::cpu
