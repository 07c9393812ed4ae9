#pragma once

#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>

namespace lamina {

/// A tensor with one value everywhere.
Tensor zeros(const Shape& shape, DType dtype = default_dtype());
Tensor ones(const Shape& shape, DType dtype = default_dtype());
Tensor full(const Shape& shape, Scalar value, DType dtype = default_dtype());

/// The same with the shape and dtype of `x`. The result is a constant: it wears none of the wrappers of `x`.
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, Scalar value);

/// Ones on the diagonal, and zeros elsewhere.
Tensor eye(int64_t size, DType dtype = default_dtype());
Tensor eye(int64_t rows, int64_t columns, DType dtype = default_dtype());

/// The numbers from `start` (or 0) up to but not including `end`, `step` (or 1) apart.
Tensor arange(Scalar end, DType dtype = default_dtype());
Tensor arange(Scalar start, Scalar end, DType dtype = default_dtype());
Tensor arange(Scalar start, Scalar end, Scalar step, DType dtype = default_dtype());

/// `steps` evenly spaced numbers from `start` to `end`, both included.
Tensor linspace(double start, double end, int64_t steps, DType dtype = default_dtype());

/// The rows and then the columns, as int64 of shape [2, count], of the elements that `tril` or `triu` would keep.
Tensor tril_indices(int64_t rows, int64_t columns, int64_t offset = 0);
Tensor triu_indices(int64_t rows, int64_t columns, int64_t offset = 0);

namespace internal {

/// `full`, as a view of one element.
Tensor everywhere(Scalar value, const Shape& shape, DType dtype);

}  // namespace internal
}  // namespace lamina
