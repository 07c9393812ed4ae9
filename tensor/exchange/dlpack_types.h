#pragma once

#include <dlpack/dlpack.h>
#include <lamina/tensor/core/dtype.h>

// Between DLPack's dtypes and devices, of any version, and lamina's.
namespace lamina::internal {

DLDataType to_dlpack_dtype(DType dtype);

/// Throws if lamina has no such dtype.
DType from_dlpack_dtype(DLDataType type);

void check_on_cpu(const DLDevice& device);

}  // namespace lamina::internal
