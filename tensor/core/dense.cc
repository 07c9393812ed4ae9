#include <lamina/tensor/core/dense.h>

namespace lamina::internal {

bool DenseTensor::is_contiguous() const {
  int64_t expected = 1;
  for (int dim = rank_of(shape()) - 1; dim >= 0; --dim) {
    if (shape()[dim] != 1 && strides_[dim] != expected) return numel_of(shape()) == 0;
    expected *= shape()[dim];
  }
  return true;
}

bool DenseTensor::is_sole_owner() const {
  return form() == Form::kOwned && unique() && storage_->unique() &&
         storage_->size() == numel_of(shape()) * element_size(dtype());
}

Tensor DenseTensor::view(Shape shape, Strides strides, int64_t offset) const {
  check_shape(shape);
  std::byte* first = numel_of(shape) == 0 ? first_ : first_ + offset * static_cast<int64_t>(element_size(dtype()));
  return TensorAccess::make<DenseTensor>(std::move(shape), std::move(strides), dtype(), storage_, first);
}

Tensor DenseTensor::view_as(DType dtype, Shape shape, Strides strides) const {
  check_shape(shape);
  return TensorAccess::make<DenseTensor>(std::move(shape), std::move(strides), dtype, storage_, first_);
}

Tensor pairs_in(const Tensor& z) {
  Strides strides = dense(z).strides();
  for (int64_t& stride : strides) stride *= 2;
  return dense(z).view_as(real_dtype(z.dtype()), joined(z.shape(), {2}), joined(strides, {1}));
}

Strides row_major_strides(const Shape& shape) {
  check_shape(shape);
  Strides strides = shape;
  int64_t stride = 1;
  for (int64_t* slot = strides.end(); slot-- != strides.begin();) {
    const int64_t size = *slot;
    *slot = stride;
    stride *= std::max<int64_t>(size, 1);
  }
  return strides;
}

Strides packed_strides(const Shape& shape, const Dims& inner_to_outer) {
  check_shape(shape);
  Strides strides = zero_strides(shape);
  int64_t stride = 1;
  for (const int dim : inner_to_outer) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return strides;
}

Tensor shape_only(const Shape& shape, DType dtype) {
  struct Absent final : Storage {
    Absent() : Storage(0, nullptr, Form::kShapeOnly) {}
  };
  check_shape(shape);
  return TensorAccess::make<DenseTensor>(Shape(shape), zero_strides(shape), checked_dtype(dtype),
                                         Ref<Storage>::make<Absent>(), nullptr);
}

Tensor uninitialized(const Shape& shape, DType dtype) { return uninitialized(shape, row_major_strides(shape), dtype); }

Tensor uninitialized(Shape shape, Strides strides, DType dtype) {
  size_t size = element_size(checked_dtype(dtype));
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (strides[dim] != 0 || shape[dim] == 0) size *= shape[dim];
  }
  auto storage = Storage::allocate(size);
  std::byte* first = storage->data();
  return TensorAccess::make<DenseTensor>(std::move(shape), std::move(strides), dtype, std::move(storage), first);
}

std::optional<Strides> strides_for_reshape(const Shape& old_shape, const Strides& old_strides, const Shape& shape) {
  Strides strides = zero_strides(shape);
  // From the back, each new dim is cut from a run of old dims that are evenly spaced in memory.
  int old_dim = rank_of(old_shape);
  int64_t run_size = 1;
  int64_t run_stride = 0;
  for (int dim = rank_of(shape) - 1; dim >= 0; --dim) {
    if (shape[dim] == 1) continue;
    while (run_size != shape[dim] && (run_size < shape[dim] || run_size % shape[dim] != 0)) {
      --old_dim;
      if (old_shape[old_dim] == 1) continue;
      if (run_size == 1) run_stride = old_strides[old_dim];
      if (old_strides[old_dim] != run_stride * run_size) return std::nullopt;
      run_size *= old_shape[old_dim];
    }
    strides[dim] = run_stride;
    run_stride *= shape[dim];
    run_size = run_size == shape[dim] ? 1 : run_size / shape[dim];
  }
  return strides;
}

Tensor stored_part(const Tensor& x) {
  Shape shape = x.shape();
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (dense(x).strides()[dim] == 0) shape[dim] = std::min<int64_t>(shape[dim], 1);
  }
  return dense(x).view(shape, dense(x).strides());
}

}  // namespace lamina::internal
