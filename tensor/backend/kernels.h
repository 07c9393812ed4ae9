#pragma once

#include <lamina/tensor/primitives/shape_rules.h>

#include <span>

namespace lamina::internal::backend {

/// Computes a primitive on plain operands, given the types that its shape rule gave.
#define LAMINA_DECLARE(P) TensorList kernel(const P& p, std::span<Tensor> operands, ResultTypes&& results);
LAMINA_KERNEL_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::internal::backend
