#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/exchange/dlpack.h>
#include <lamina/tensor/exchange/dlpack_types.h>

#include <algorithm>

namespace lamina {

using namespace internal;

namespace {

/// What a consumer holds. A kernel reuses only memory that it solely owns, so `elements` keeps them all away.
template <class Managed>
struct Export {
  Tensor elements;
  Shape shape;
  Strides strides;
  Managed managed{};
};

template <class Managed>
Managed* export_elements(const Tensor& plain) {
  auto* const held = new Export<Managed>{plain, plain.shape(), dense(plain).strides()};
  held->managed.dl_tensor = {.data = plain.numel() == 0 ? nullptr : dense(plain).bytes(),
                             .device = {.device_type = kDLCPU, .device_id = 0},
                             .ndim = plain.dim(),
                             .dtype = to_dlpack_dtype(plain.dtype()),
                             .shape = held->shape.data(),
                             .strides = held->strides.data(),
                             .byte_offset = 0};
  held->managed.manager_ctx = held;
  held->managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  return &held->managed;
}

/// The elements of `x`, packed in some order of its dims. JAX takes no other strides, and PyTorch aborts on negative
/// ones.
Tensor compact(const Tensor& x) {
  const Tensor plain = read_operand(x);
  check_addressable(plain, plain.dtype());
  const Shape& shape = plain.shape();
  const Strides& strides = dense(plain).strides();
  Dims order = dim_range(0, plain.dim());
  std::ranges::sort(order, {}, [&](int dim) { return std::pair(strides[dim], -dim); });
  const Strides packed = packed_strides(shape, order);
  const bool is_packed =
      std::ranges::all_of(order, [&](int dim) { return shape[dim] == 1 || strides[dim] == packed[dim]; });
  // Either way the strides are written afresh, since those of dims of size 1 can be anything.
  if (is_packed && !dense(plain).is_contiguous()) return dense(plain).view(shape, packed);
  return dense(backend::contiguous(plain)).view(shape, row_major_strides(shape));
}

const Tensor& elements_to_write(const Buffer& buffer) {
  const Tensor& elements = BufferAccess::elements(buffer);
  check_addressable(elements, elements.dtype());
  check_no_overlap(buffer);
  record_use(buffer, Use::kWrite);
  return elements;
}

}  // namespace

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x) {
  const Call call("to_dlpack_versioned");
  auto* managed = export_elements<VersionedTensor>(compact(x));
  managed->flags = VersionedTensor::kReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* to_dlpack(const Tensor& x) {
  const Call call("to_dlpack");
  return export_elements<DLManagedTensor>(compact(x));
}

DLManagedTensorVersioned* to_dlpack_versioned(const Buffer& buffer) {
  const Call call("to_dlpack_versioned");
  return reinterpret_cast<DLManagedTensorVersioned*>(export_elements<VersionedTensor>(elements_to_write(buffer)));
}

DLManagedTensor* to_dlpack(const Buffer& buffer) {
  const Call call("to_dlpack");
  return export_elements<DLManagedTensor>(elements_to_write(buffer));
}

}  // namespace lamina
