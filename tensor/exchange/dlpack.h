#pragma once

#include <lamina/tensor/buffer/buffer.h>
#include <lamina/tensor/core/tensor.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Shares CPU memory with other libraries. Whoever receives a managed tensor owns it, and calls its deleter once.
// Prefer the versioned form, of DLPack 1, which can say that the elements are read-only.
namespace lamina {

/// The producer's elements, which it must not change while the tensor is in use. They are copied only if unaligned.
/// The deleter runs when no tensor needs them any more, or at once if this throws.
Tensor from_dlpack(DLManagedTensorVersioned* managed);
Tensor from_dlpack(DLManagedTensor* managed);

/// The same elements, for either side to write. It never copies, so unaligned and read-only ones are refused.
Buffer buffer_from_dlpack(DLManagedTensorVersioned* managed);
Buffer buffer_from_dlpack(DLManagedTensor* managed);

/// The elements of `x`, for the consumer to read but not write. They are copied only if they have gaps or repeats in
/// memory, or run backwards.
/// A tensor that a transform has wrapped is refused.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x);
[[nodiscard]] DLManagedTensor* to_dlpack(const Tensor& x);

/// The elements of `buffer`, never copied, for either side to write. Like `write_data`, this counts as a write.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Buffer& buffer);
[[nodiscard]] DLManagedTensor* to_dlpack(const Buffer& buffer);

}  // namespace lamina
