#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/exchange/dlpack.h>
#include <lamina/tensor/exchange/dlpack_types.h>

#include <algorithm>

namespace lamina {

using namespace internal;

namespace {

/// What a consumer holds. A kernel reuses only memory that it solely owns, so `elements` keeps them all away.
struct Export {
  Tensor elements;
  Shape shape;
  Strides strides;
  DLManagedTensor managed{};
};

DLManagedTensor* export_elements(const Tensor& plain) {
  auto* const held = new Export{plain, plain.shape(), dense(plain).strides()};
  held->managed = {
      .dl_tensor = {.data = plain.numel() == 0 ? nullptr : dense(plain).bytes(),
                    .device = {.device_type = kDLCPU, .device_id = 0},
                    .ndim = plain.dim(),
                    .dtype = to_dlpack_dtype(plain.dtype()),
                    .shape = held->shape.data(),
                    .strides = held->strides.data(),
                    .byte_offset = 0},
      .manager_ctx = held,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); },
  };
  return &held->managed;
}

/// PyTorch cannot take negative strides, and a user cannot tell which tensors have them.
Tensor without_negative_strides(const Tensor& plain) {
  if (std::ranges::none_of(dense(plain).strides(), [](int64_t stride) { return stride < 0; })) return plain;
  // A contiguous tensor can still have one, along a dim of size 1.
  return dense(cpu::contiguous(plain)).view(plain.shape(), row_major_strides(plain.shape()));
}

}  // namespace

DLManagedTensor* to_dlpack(const Tensor& x) {
  const Call call("to_dlpack");
  const Tensor plain = read_operand(x);
  check_addressable(plain, plain.dtype());
  return export_elements(without_negative_strides(plain));
}

DLManagedTensor* to_dlpack(const Buffer& buffer) {
  const Call call("to_dlpack");
  const Tensor& elements = BufferAccess::elements(buffer);
  check_addressable(elements, elements.dtype());
  check_no_overlap(buffer);
  record_use(buffer, Use::kWrite);
  return export_elements(elements);
}

}  // namespace lamina
