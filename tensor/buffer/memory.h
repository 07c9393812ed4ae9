#pragma once

#include <lamina/tensor/core/dense.h>

#include <memory>

// The memory behind buffers. The tensors made here are the "elements" of a `Buffer`, and never reach a user.
namespace lamina::internal {

/// New row-major elements. If `track_writes`, they remember which of them were ever written.
Tensor allocate_elements(const Shape& shape, DType dtype, bool track_writes);

/// The caller's elements, once their layout is checked. They hold `owner` for as long as anything views them.
Tensor adopt_elements(void* data, DType dtype, const Shape& shape, const Strides& strides, std::shared_ptr<void> owner);

/// These take any view of such elements, and do nothing unless writes are tracked.
void note_written(const Tensor& elements);
void check_written(const Tensor& elements);

}  // namespace lamina::internal
