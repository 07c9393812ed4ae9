#pragma once

#include <lamina/tensor/cpu/simd/tile_kernels.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <span>

// Runs tile kernels over strided, broadcast operands.
namespace lamina::internal::backend {

/// The result keeps its operands' layout, and takes over the memory of an operand that nobody else holds.
Tensor map(TileKernel kernel, std::span<const Tensor> operands, TensorType&& result);

/// Writes to `out`, which no one else may be able to see. It can be among the operands. Without a kernel, this copies.
void map_into(const Tensor& out, TileKernel kernel, std::span<const Tensor> operands);

}  // namespace lamina::internal::backend
