#pragma once

#include <lamina/tensor/core/ref.h>
#include <lamina/tensor/core/storage.h>
#include <lamina/tensor/core/tensor.h>

#include <cstddef>
#include <optional>

namespace lamina::internal {

/// The distance in elements between neighbours along each dim. It is 0 along a broadcast dim, and can be negative.
using Strides = Shape;

/// A plain tensor: a strided view of storage. Only kernels write to it, and only before anyone else can see it.
class DenseTensor final : public TensorImpl {
 public:
  DenseTensor(Shape&& shape, Strides&& strides, DType dtype, Ref<Storage> storage, std::byte* first)
      : TensorImpl(std::move(shape), dtype, storage->form()),
        strides_(std::move(strides)),
        storage_(std::move(storage)),
        first_(first) {}

  const Strides& strides() const { return strides_; }
  const Storage& storage() const { return *storage_; }
  std::byte* bytes() const { return first_; }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(first_);
  }

  /// Whether the elements lie one after another in row-major order.
  bool is_contiguous() const;
  /// Whether no other handle or view can see the memory, and this tensor is not a small part of it.
  bool is_sole_owner() const;

  /// Another view of the same memory, which starts `offset` elements further on.
  Tensor view(Shape shape, Strides strides, int64_t offset = 0) const;

  /// The same bytes as elements of another dtype.
  Tensor view_as(DType dtype, Shape shape, Strides strides) const;

 private:
  Strides strides_;
  Ref<Storage> storage_;
  std::byte* first_;
};

/// `x`, which must wear no wrapper.
inline const DenseTensor& dense(const Tensor& x) { return static_cast<const DenseTensor&>(TensorAccess::impl(x)); }

Strides row_major_strides(const Shape& shape);

inline Strides zero_strides(const Shape& shape) {
  Strides strides;
  for (size_t dim = 0; dim < shape.size(); ++dim) strides.push_back(0);
  return strides;
}

/// Strides that pack `shape` with the dims of `inner_to_outer` in that order. Other dims get stride 0.
Strides packed_strides(const Shape& shape, const Dims& inner_to_outer);

/// The strides with which a view that is not empty can be seen as `shape`, if there are any.
std::optional<Strides> strides_for_reshape(const Shape& old_shape, const Strides& old_strides, const Shape& shape);

/// A plain complex tensor, seen as real with a last dim of 2.
Tensor pairs_in(const Tensor& z);

/// The part of a plain tensor that is not broadcast.
Tensor stored_part(const Tensor& x);

/// A tensor on the meta device.
Tensor shape_only(const Shape& shape, DType dtype);

/// A new row-major tensor whose elements are yet to be written.
Tensor uninitialized(const Shape& shape, DType dtype);
/// The same with `packed_strides`.
Tensor uninitialized(Shape shape, Strides strides, DType dtype);

}  // namespace lamina::internal
