#pragma once

#include <dlpack/dlpack.h>
#include <lamina/tensor/core/dtype.h>

// Between DLPack's dtypes and devices, of any version, and lamina's.
namespace lamina::internal {

/// The layout of `DLManagedTensorVersioned`, which headers before DLPack 1.0 lack. Only the members up to the deleter
/// are the same in every major version.
struct VersionedTensor {
  static constexpr uint32_t kMajor = 1;
  static constexpr uint64_t kReadOnly = 1;

  uint32_t major = kMajor;
  uint32_t minor = 0;
  void* manager_ctx = nullptr;
  void (*deleter)(VersionedTensor* self) = nullptr;
  uint64_t flags = 0;
  DLTensor dl_tensor{};
};

DLDataType to_dlpack_dtype(DType dtype);

/// Throws if lamina has no such dtype.
DType from_dlpack_dtype(DLDataType type);

void check_on_cpu(const DLDevice& device);

}  // namespace lamina::internal
