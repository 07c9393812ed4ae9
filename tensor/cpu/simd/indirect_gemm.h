#pragma once

#include <lamina/tensor/core/dtype.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace lamina::internal::backend {

/// c = a b, or c += a b, where element (i, j) of a lies at `a_rows[i] + a_columns[j]` and row i of c at `c_rows[i]`.
/// With pixels for one table and taps for the other, a is a convolution's matrix of patches, which then never has to be
/// built. Offsets and strides are in elements, and the columns of b and c are adjacent.
struct IndirectGemm {
  const std::byte* a;
  std::span<const int64_t> a_rows;
  std::span<const int64_t> a_columns;
  const std::byte* b;
  int64_t b_stride;
  std::byte* c;
  const int64_t* c_rows;
  int64_t width;
  bool accumulate;
  /// Makes each element of a a run of `width` adjacent ones, so that each column of b and c has a matrix a of its own.
  bool lanewise = false;
  /// If given, the offsets of the rows of b, in place of `b_stride`.
  const int64_t* b_rows = nullptr;
};

/// Runs the product on the calling thread. `dtype` is floating.
void multiply(const IndirectGemm& gemm, DType dtype);

}  // namespace lamina::internal::backend
