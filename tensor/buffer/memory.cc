#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/buffer/memory.h>
#include <lamina/tensor/buffer/overlap.h>
#include <lamina/tensor/core/fail.h>

namespace lamina::internal {
namespace {

class BufferMemory final : public Storage {
 public:
  BufferMemory(void* first, std::shared_ptr<void> owner, Tensor written)
      : Storage(0, static_cast<std::byte*>(first), Form::kBorrowed),
        owner_(std::move(owner)),
        written_(std::move(written)) {}

  /// A flag for each of `elements`, a view of this memory, or an undefined tensor if writes are not tracked.
  Tensor written_flags(const DenseTensor& elements) const {
    if (!written_.defined()) return {};
    const auto offset = static_cast<int64_t>((elements.bytes() - data()) / element_size(elements.dtype()));
    return dense(written_).view(elements.shape(), elements.strides(), offset);
  }

 private:
  std::shared_ptr<void> owner_;
  Tensor written_;
};

Tensor elements_in(void* first, DType dtype, Shape shape, Strides strides, std::shared_ptr<void> owner,
                   Tensor written = {}) {
  return TensorAccess::make<DenseTensor>(std::move(shape), std::move(strides), dtype,
                                         Ref<Storage>::make<BufferMemory>(first, std::move(owner), std::move(written)),
                                         static_cast<std::byte*>(first));
}

Tensor written_flags(const Tensor& elements) {
  return static_cast<const BufferMemory&>(dense(elements).storage()).written_flags(dense(elements));
}

/// Keeps every offset in bytes, and the sums of them that overlap tests form, far from overflow.
void check_strides(const Shape& shape, const Strides& strides) {
  if (strides.size() != shape.size()) fail("got strides ", strides, " for shape ", shape, ", but needs one a dim.");
  int64_t room = int64_t{1} << 56;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const int64_t moves = std::max<int64_t>(shape[dim] - 1, 1);
    if (strides[dim] > room / moves || strides[dim] < -room / moves) {
      fail("shape ", shape, " with strides ", strides, " is too large: a buffer can span at most 2^56 elements.");
    }
    room -= std::abs(strides[dim]) * moves;
  }
}

void check_addresses(const DenseTensor& elements) {
  const Footprint footprint(elements);
  if (footprint.span() == 0) return;
  const size_t alignment = element_size(elements.dtype());
  if (elements.bytes() == nullptr) fail("got a null pointer for shape ", elements.shape(), ".");
  if (footprint.begin() % alignment != 0) {
    fail("a pointer to ", elements.dtype(), " must be aligned to ", alignment, " bytes.");
  }
  const auto first = reinterpret_cast<uintptr_t>(elements.bytes());
  if (footprint.begin() > first || footprint.begin() + footprint.span() < first) {
    fail("shape ", elements.shape(), " with strides ", elements.strides(), " reaches outside the address space.");
  }
}

}  // namespace

Tensor allocate_elements(const Shape& shape, DType dtype, bool track_writes) {
  const auto block = std::make_shared<Tensor>(uninitialized(shape, dtype));
  return elements_in(dense(*block).bytes(), dtype, shape, row_major_strides(shape), block,
                     track_writes ? backend::filled(shape, false, kBool) : Tensor());
}

Tensor adopt_elements(void* data, DType dtype, const Shape& shape, const Strides& strides,
                      std::shared_ptr<void> owner) {
  check_shape(shape);
  check_strides(shape, strides);
  Tensor elements = elements_in(data, dtype, shape, strides, std::move(owner));
  check_addresses(dense(elements));
  return elements;
}

void note_written(const Tensor& elements) {
  const Tensor flags = written_flags(elements);
  if (flags.defined()) backend::copy_into(flags, backend::filled({}, true, kBool));
}

void check_written(const Tensor& elements) {
  const Tensor flags = written_flags(elements);
  if (!flags.defined()) return;
  const int64_t position = backend::first_zero(flags);
  if (position == flags.numel()) return;
  fail(Cause::kFailedPrecondition, "reads element ", index_at(position, flags.shape()), " of a Buffer of shape ",
       flags.shape(), ", which was never written.");
}

}  // namespace lamina::internal
