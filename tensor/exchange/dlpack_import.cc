#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/overlap.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/exchange/dlpack.h>
#include <lamina/tensor/exchange/dlpack_types.h>

#include <algorithm>
#include <limits>
#include <memory>

namespace lamina {

using namespace internal;

namespace {

/// The description of a producer's tensor, which it keeps alive.
template <class Managed>
std::shared_ptr<const DLTensor> take_ownership(Managed* managed) {
  if (managed == nullptr) fail("got a null DLManagedTensor.");
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    const auto paused = Call::pause();
    if (self->deleter != nullptr) self->deleter(self);
  });
  return {owner, &managed->dl_tensor};
}

std::shared_ptr<const DLTensor> take_versioned(DLManagedTensorVersioned* pointer, bool to_write) {
  auto* const managed = reinterpret_cast<VersionedTensor*>(pointer);
  std::shared_ptr<const DLTensor> owner = take_ownership(managed);
  if (managed->major != VersionedTensor::kMajor)
    fail("got a tensor of DLPack ", managed->major, ".", managed->minor, ", but reads version 1.");
  if (to_write && (managed->flags & VersionedTensor::kReadOnly) != 0)
    fail("the elements are read-only. Use from_dlpack to read them.");
  return owner;
}

Shape shape_of(const DLTensor& source) {
  if (source.ndim < 0 || source.ndim > kMaxRank) fail("got ", source.ndim, " dims, but needs 0 to ", kMaxRank, ".");
  if (source.ndim > 0 && source.shape == nullptr) fail("got a null shape for ", source.ndim, " dims.");
  return {source.shape, source.shape + source.ndim};
}

std::byte* first_element(const DLTensor& source) {
  if (source.data == nullptr) return nullptr;
  if (source.byte_offset > std::numeric_limits<uintptr_t>::max() - reinterpret_cast<uintptr_t>(source.data)) {
    fail("a byte_offset of ", source.byte_offset, " reaches outside the address space.");
  }
  return static_cast<std::byte*>(source.data) + source.byte_offset;
}

/// A producer's elements, which it owns from the start so that a refusal releases them too.
class Import {
 public:
  explicit Import(std::shared_ptr<const DLTensor> owner) : owner_(std::move(owner)) {
    const DLTensor& source = *owner_;
    check_on_cpu(source.device);
    dtype_ = from_dlpack_dtype(source.dtype);
    shape_ = shape_of(source);
    strides_ = source.strides ? Strides(source.strides, source.strides + source.ndim) : row_major_strides(shape_);
    first_ = first_element(source);
  }

  size_t misalignment() const { return reinterpret_cast<uintptr_t>(first_) % element_size(dtype_); }

  Buffer buffer() const { return buffer_at(first_); }

  Tensor tensor() const { return misalignment() == 0 ? buffer().view() : aligned_copy(); }

 private:
  Tensor aligned_copy() const {
    // The same layout at an aligned address, which is checked and measured but never read.
    std::byte* const aligned = first_ - misalignment();
    const Footprint footprint(dense(BufferAccess::elements(buffer_at(aligned))));
    const auto bytes_before_first = static_cast<int64_t>(reinterpret_cast<uintptr_t>(aligned) - footprint.begin());
    const auto size = static_cast<int64_t>(element_size(dtype_));

    const Tensor block = uninitialized({footprint.span() / size}, dtype_);
    std::copy_n(first_ - bytes_before_first, footprint.span(), dense(block).bytes());
    return backend::contiguous(dense(block).view(shape_, strides_, bytes_before_first / size));
  }

  Buffer buffer_at(void* first) const {
    return Buffer(first, dtype_, shape_, strides_, [owner = owner_](void* /*first*/) {});
  }

  std::shared_ptr<const DLTensor> owner_;
  DType dtype_;
  Shape shape_;
  Strides strides_;
  std::byte* first_;
};

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  const Call call("from_dlpack");
  return Import(take_versioned(managed, /*to_write=*/false)).tensor();
}

Tensor from_dlpack(DLManagedTensor* managed) {
  const Call call("from_dlpack");
  return Import(take_ownership(managed)).tensor();
}

Buffer buffer_from_dlpack(DLManagedTensorVersioned* managed) {
  const Call call("buffer_from_dlpack");
  return Import(take_versioned(managed, /*to_write=*/true)).buffer();
}

Buffer buffer_from_dlpack(DLManagedTensor* managed) {
  const Call call("buffer_from_dlpack");
  return Import(take_ownership(managed)).buffer();
}

}  // namespace lamina
