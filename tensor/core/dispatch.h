#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <array>
#include <concepts>
#include <span>
#include <utility>

namespace lamina::internal {

/// Sends `primitive` to the innermost level that wraps an operand or captures, or else to its kernel. It may move
/// from the operands, and a kernel may reuse the memory of one that nobody else holds.
TensorList dispatch(Primitive primitive, std::span<Tensor> operands);

/// Computes `primitive` at once, on operands that are plain and have elements.
TensorList run_kernel(Primitive primitive, std::span<Tensor> operands);

/// `dispatch` for a primitive with one result.
template <class... Operands>
  requires(std::same_as<std::remove_cvref_t<Operands>, Tensor> && ...)
Tensor apply_primitive(Primitive primitive, Operands&&... operands) {
  std::array<Tensor, sizeof...(Operands)> list = {std::forward<Operands>(operands)...};
  return std::move(dispatch(primitive, list).front());
}

}  // namespace lamina::internal
