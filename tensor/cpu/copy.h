#pragma once

#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>

// Copies and fills of plain tensors.
namespace lamina::internal::cpu {

/// Copies `source`, broadcast and converted, to `out`, which no one else may be able to see.
void copy_into(const Tensor& out, const Tensor& source);

/// `x` as row-major `dtype`; itself if it already is.
Tensor contiguous(const Tensor& x, DType dtype);
inline Tensor contiguous(const Tensor& x) { return contiguous(x, x.dtype()); }

/// An order of dims from the inside out: `dim`, then the others as in row-major order.
Dims innermost(int dim, int rank);

/// A copy of `x` whose dims lie in memory in the given order.
Tensor repacked(const Tensor& x, const Dims& inner_to_outer);

/// A result like `x` whose lines along `dim` are adjacent in memory, and where to read `x` with such lines. They can be
/// the same tensor.
std::pair<Tensor, Tensor> with_adjacent_lines(Tensor x, int dim);

/// The row-major position of the first element that is 0 or false, or the number of elements.
int64_t first_zero(const Tensor& x);

/// `value` as an element. It must fit an integer type, once any fraction is dropped.
template <class T>
T element_from(Scalar value) {
  if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    check_fits(value, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max());
  }
  return value.as<T>();
}

/// A new row-major tensor with `value` everywhere.
Tensor filled(const Shape& shape, Scalar value, DType dtype);

}  // namespace lamina::internal::cpu
