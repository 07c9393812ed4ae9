#pragma once

#include <lamina/tensor/primitives/shape_rules.h>

// Elementwise functions of complex operands, which broadcast.

namespace lamina::internal::backend {

Tensor map_complex(Unary::Function function, const Tensor& z);
Tensor map_complex(Binary::Function function, std::span<const Tensor> operands, const TensorType& result);

/// `out` can be among the operands.
void map_complex_into(const Tensor& out, Binary::Function function, std::span<const Tensor> operands);

}  // namespace lamina::internal::backend
