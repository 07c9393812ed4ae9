#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <array>
#include <concepts>
#include <optional>
#include <span>
#include <utility>

namespace lamina::internal {

/// Sends `primitive` to the innermost level that wraps an operand or captures, or else to its kernel. It may move
/// from the operands, and a kernel may reuse the memory of one that nobody else holds.
TensorList dispatch(Primitive primitive, std::span<Tensor> operands);

/// Computes `primitive` at once, on operands that are plain and have elements.
TensorList run_kernel(Primitive primitive, std::span<Tensor> operands);

/// `dispatch` for a primitive with any number of operands.
Tensors apply_to_all(Primitive primitive, Tensors operands);

/// What `run_kernel` calls for a primitive that runs itself.
#define LAMINA_DECLARE(P) TensorList evaluate(const P& p, std::span<Tensor> operands);
LAMINA_SELF_RUNNING_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

/// A primitive with a complex operand, by real ones on the parts, if it is linear or bilinear. Otherwise this gives
/// nothing, and leaves the operands. It is defined with the operations.
std::optional<TensorList> apply_to_parts(Primitive primitive, std::span<Tensor> operands);

inline bool has_complex(std::span<const Tensor> tensors) {
  return std::ranges::any_of(tensors, is_complex, &Tensor::dtype);
}

/// The name that a primitive which runs itself has been given, or null.
const char* given_name(Primitive primitive);

inline TensorList to_list(Tensors tensors) {
  return {std::make_move_iterator(tensors.begin()), std::make_move_iterator(tensors.end())};
}

inline Tensors moved_from(std::span<Tensor> tensors) {
  return {std::make_move_iterator(tensors.begin()), std::make_move_iterator(tensors.end())};
}

/// `dispatch` for a primitive with one result.
template <class... Operands>
  requires(std::same_as<std::remove_cvref_t<Operands>, Tensor> && ...)
Tensor apply_primitive(Primitive primitive, Operands&&... operands) {
  std::array<Tensor, sizeof...(Operands)> list = {std::forward<Operands>(operands)...};
  return std::move(dispatch(primitive, list).front());
}

}  // namespace lamina::internal
