#pragma once

#include <lamina/tensor/buffer/element.h>
#include <lamina/tensor/core/tensor.h>

#include <cstddef>
#include <utility>

namespace lamina {
namespace internal {

Elements contiguous_elements(const Tensor& x, DType dtype);

}  // namespace internal

/// `x` with its elements in row-major order in memory, copied only if they are not. A tensor that a transform has
/// wrapped has no memory of its own, and is returned as it is.
Tensor contiguous(const Tensor& x);

/// A tensor's elements in row-major order. Its pointers are valid for as long as it lives.
template <class T>
class ContiguousData {
 public:
  const T* data() const { return static_cast<const T*>(elements_.data); }
  size_t size() const { return size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  const T& operator[](size_t i) const { return data()[i]; }

 private:
  template <class Element>
  friend ContiguousData<Element> contiguous_data(const Tensor& x);

  explicit ContiguousData(internal::Elements elements)
      : elements_(std::move(elements)), size_(static_cast<size_t>(elements_.owner.numel())) {}

  internal::Elements elements_;
  size_t size_;
};

/// The elements of `x` for a kernel on raw pointers, copied only if they are not row-major already. `T` must be their
/// type. A tensor that a transform has wrapped is refused: make the kernel a `custom_op`.
template <class T>
ContiguousData<T> contiguous_data(const Tensor& x) {
  return ContiguousData<T>(internal::contiguous_elements(x, internal::element_dtype<T>()));
}

}  // namespace lamina
