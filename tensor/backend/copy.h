#pragma once

#include <lamina/tensor/core/half.h>
#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/elementwise.h>
#include <span>

// Copies and fills of plain tensors.
namespace lamina::internal::backend {

/// Copies `source`, broadcast and converted, to `out`, which no one else may be able to see.
void copy_into(const Tensor& out, const Tensor& source);

/// A new row-major tensor with the elements of `x`, as `dtype`.
Tensor copied(const Tensor& x, DType dtype);

/// `x` as row-major `dtype`; itself if it already is.
Tensor contiguous(const Tensor& x, DType dtype);
inline Tensor contiguous(const Tensor& x) { return contiguous(x, x.dtype()); }

/// `x`, or a copy if its memory is borrowed.
Tensor owned(Tensor x);

/// A tensor to fill with pieces like `piece` along `dim`, which has `size`. Each lies in memory as `piece` does.
Tensor uninitialized_along(const Tensor& piece, int dim, int64_t size);

/// Writes `function` of two tensors, which broadcast, to `out`. It can be among them.
void binary_into(const Tensor& out, Binary::Function function, std::span<const Tensor> operands);

bool has_kernel(Binary::Function function, DType dtype);

/// A copy of `x` whose dims lie in memory in the given order.
Tensor repacked(const Tensor& x, const Dims& inner_to_outer);

/// The row-major position of the first element that is 0 or false, or the number of elements.
int64_t first_zero(const Tensor& x);

/// The same for the first bool that is true.
int64_t first_true(const Tensor& x);

/// `value` as an element. It must fit an integer type, once any fraction is dropped.
template <class T>
T element_from(Scalar value) {
  if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    check_fits(value, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  }
  return T(value.as<NumberFor<T>>());
}

/// A new row-major tensor with `value` everywhere.
Tensor filled(const Shape& shape, Scalar value, DType dtype);

}  // namespace lamina::internal::backend
