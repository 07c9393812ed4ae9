#pragma once

#include <lamina/tensor/cpu/simd/gemm.h>

namespace lamina::internal::backend {

/// A kernel for complex products too small or thin to repay packing, or null.
GemmKernel thin_complex_gemm_kernel(const Gemm& gemm, DType dtype);

/// Multiplies the first of `count` adjacent complex numbers, as many as fill whole vectors, and says how many.
int64_t multiply_complex_vectors(DType dtype, const void* a, const void* b, void* out, int64_t count);

}  // namespace lamina::internal::backend
