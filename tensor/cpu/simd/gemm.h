#pragma once

#include <lamina/tensor/core/dtype.h>

#include <cstddef>
#include <cstdint>

namespace lamina::internal::backend {

/// A matrix in memory. Strides are in elements.
struct MatrixView {
  std::byte* first;
  int64_t row_stride;
  int64_t column_stride;

  template <class T>
  T* at(int64_t row, int64_t column) const {
    return reinterpret_cast<T*>(first) + row * row_stride + column * column_stride;
  }
  MatrixView transposed() const { return {first, column_stride, row_stride}; }
};

/// c = a b, where a is m by k and b is k by n, and no size is 0. The columns of c are adjacent.
struct Gemm {
  int64_t m, n, k;
  MatrixView a, b, c;
  /// The size of the whole result that c is part of, which says whether it can stay in the CPU's caches.
  int64_t result_bytes = 0;
};

/// Runs one product on the calling thread.
using GemmKernel = void (*)(const Gemm& gemm);

/// The best of lamina's own kernels for products of this form.
GemmKernel simd_gemm_kernel(const Gemm& gemm, DType dtype);

/// OpenBLAS's kernel if it can take products of this form and is the faster for them, or else null. Run it only while a
/// `BlasGuard` is alive on the thread.
GemmKernel blas_gemm_kernel(const Gemm& gemm, DType dtype);

}  // namespace lamina::internal::backend
