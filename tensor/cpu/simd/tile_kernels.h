#pragma once

#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/primitives/elementwise.h>

#include <lamina/tensor/backend/scalar_program.h>
#include <cstdint>

// Kernels over runs of adjacent elements, compiled for each SIMD target and chosen at run time.
namespace lamina::internal::backend {

/// Elements in a tile: few enough that all of a kernel's operands stay in the L1 cache.
inline constexpr int64_t kTile = 1024;

struct alignas(64) TileBuffer {
  std::byte bytes[kTile * sizeof(double)];
};

/// Writes `size` results. `out` may be one of the operands.
using TileKernel = void (*)(void* out, const void* const* operands, int64_t size);

TileKernel unary_kernel(Unary::Function function, DType dtype);
TileKernel binary_kernel(Binary::Function function, DType dtype);
TileKernel where_kernel(DType dtype);
TileKernel cast_kernel(DType from, DType to);

/// a b + c d, or a b - c d.
TileKernel product_pair_kernel(bool subtract, DType dtype);

/// A floating power by repeated squaring. All exponents must be one small integer.
TileKernel integer_power_kernel(DType dtype);

/// A polynomial form of a transcendental function, or null if the C library's is used.
TileKernel math_kernel(Unary::Function function, DType dtype);
TileKernel math_kernel(Binary::Function function, DType dtype);

/// Combines `size` > 0 elements into one.
using FoldKernel = void (*)(void* out, const void* elements, int64_t size);

/// `function` is kAdd, kMaximum or kMinimum.
FoldKernel fold_kernel(Binary::Function function, DType dtype);

/// Adds up the squares of floating elements.
FoldKernel fold_of_squares_kernel(DType dtype);

/// Rows and columns of elements, with the bytes between them.
struct Block {
  std::byte* first;
  int64_t column_step;
  int64_t row_step;
};

using BlockCopy = void (*)(const Block& to, const Block& from, int64_t rows, int64_t columns);

BlockCopy block_copy(DType dtype);

}  // namespace lamina::internal::backend
