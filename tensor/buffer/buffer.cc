#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/buffer.h>
#include <lamina/tensor/buffer/lease.h>
#include <lamina/tensor/buffer/memory.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/view_arguments.h>

namespace lamina {

using namespace internal;

namespace {

/// Skips `dispatch`, where a level that captures would wrap the result.
Tensor rearranged(Primitive view, Tensor elements) { return run_kernel(view, {&elements, 1})[0]; }

}  // namespace

Buffer::Buffer(const Shape& shape, DType dtype, Device device) {
  const Call call("Buffer");
  elements_ = device == kMeta ? shape_only(shape, dtype) : allocate_elements(shape, dtype, BufferDebugMode::is_on());
}

Buffer::Buffer(std::shared_ptr<void> owner, void* data, DType dtype, const Shape& shape, const Shape& strides) {
  const Call call("Buffer");
  elements_ =
      adopt_elements(data, dtype, shape, strides.empty() ? row_major_strides(shape) : strides, std::move(owner));
}

const Shape& Buffer::strides() const& { return dense(elements_).strides(); }

Buffer Buffer::slice(Dim dim, const Slice& slice) const {
  const Call call("slice");
  dim = existing_dim(elements_, dim);
  return Buffer(rearranged(Narrow{dim, range_of(slice, size(dim))}, elements_));
}

Buffer Buffer::select(Dim dim, int64_t index) const {
  const Call call("select");
  dim = existing_dim(elements_, dim);
  index = existing_index(elements_, dim, index);
  return Buffer(dense(elements_).view(without_dim(shape(), dim), without_dim(strides(), dim), index * strides()[dim]));
}

Buffer Buffer::transpose(Dim dim0, Dim dim1) const {
  const Call call("transpose");
  return permute(swapped_dims(dim0, dim1, dim()));
}

Buffer Buffer::permute(const Dims& dims) const {
  const Call call("permute");
  return Buffer(rearranged(Permute{permutation_of(elements_, dims)}, elements_));
}

Tensor Buffer::view() const {
  const Call call("view");
  record_use(*this, Use::kRead);
  return device() == kMeta ? elements_ : lend(elements_);
}

Tensor Buffer::snapshot() const {
  const Call call("snapshot");
  record_use(*this, Use::kRead);
  return device() == kMeta ? elements_ : backend::copied(elements_, dtype());
}

void Buffer::mark_written() const {
  const Call call("mark_written");
  // The memory has changed already, so it is too late for operations that were put off to read it.
  if (device() != kMeta) revoke_leases(elements_);
  record_use(*this, Use::kWrite);
}

void* Buffer::data(const char* name, DType dtype, Use use) const {
  const Call call(name);
  check_addressable(elements_, dtype);
  if (use != Use::kRead) check_no_overlap(*this);
  record_use(*this, use);
  return dense(elements_).bytes();
}

}  // namespace lamina
