#pragma once

#include <lamina/tensor/buffer/buffer.h>

// What is checked and recorded on every way from a tensor or a buffer to its memory.
namespace lamina::internal {

struct BufferAccess {
  static const Tensor& elements(const Buffer& buffer) { return buffer.elements_; }
};

/// The plain tensor, on either device, that `x` stands for. Throws if it is stale, or if a transform follows it.
Tensor read_operand(Tensor x);

/// Refuses a plain tensor whose elements cannot be pointed at as `dtype`.
void check_addressable(const Tensor& x, DType dtype);

/// Call this after every other check, just before the memory is touched. A write makes views stale.
void record_use(const Buffer& buffer, Use use);

/// Refuses a buffer whose elements share memory with one another, or with the plain tensor `operand`.
void check_no_overlap(const Buffer& written);
void check_no_overlap(const Buffer& written, const Tensor& operand);

}  // namespace lamina::internal
