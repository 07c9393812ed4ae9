#pragma once

#include <string>

namespace lamina::internal::backend {

/// The SIMD target and the OpenBLAS kernels in use, for benchmark reports.
std::string describe_backends();

}  // namespace lamina::internal::backend
