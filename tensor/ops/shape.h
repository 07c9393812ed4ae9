#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operand.h>

#include <vector>

// Operations that rearrange elements. Most give a view, and copy nothing.
namespace lamina {
namespace internal {
std::vector<Tensor> tensors_for(std::initializer_list<Operand> items);
}

/// The same elements, in row-major order, in another shape. One size can be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Merges the dims from `start_dim` to `end_dim`, both included; by default, all.
Tensor flatten(const Tensor& x);
Tensor flatten(const Tensor& x, Dim start_dim, Dim end_dim = -1);

/// Splits `dim` into `sizes`, of which one can be -1.
Tensor unflatten(const Tensor& x, Dim dim, const Shape& sizes);

/// Drops those of `dims` that have size 1; by default, all.
Tensor squeeze(const Tensor& x);
Tensor squeeze(const Tensor& x, const Dims& dims);

/// Adds a dim of size 1 at `dim`.
Tensor unsqueeze(const Tensor& x, Dim dim);

/// Dim `i` of the result is dim `dims[i]` of `x`.
Tensor permute(const Tensor& x, const Dims& dims);

/// Swaps two dims.
Tensor transpose(const Tensor& x, Dim dim0, Dim dim1);

/// Moves each `source` dim to its `destination`; the others keep their order.
Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination);

/// Broadcasts to `shape`, in which -1 keeps a size.
Tensor expand(const Tensor& x, const Shape& shape);

/// `length` elements along `dim`, from `start`.
Tensor narrow(const Tensor& x, Dim dim, int64_t start, int64_t length);

/// The slice at `index` along `dim`, without that dim.
Tensor select(const Tensor& x, Dim dim, int64_t index);

/// Joins tensors along an existing dim, or along a new one. Their dtypes promote.
Tensor cat(const std::vector<Tensor>& tensors, Dim dim = 0);
Tensor stack(const std::vector<Tensor>& tensors, Dim dim = 0);

/// In braces, a number stands for a tensor like the others: `stack({x, 0, y})`.
template <class = void>
Tensor stack(std::initializer_list<Operand> items, Dim dim = 0) {
  return stack(internal::tensors_for(items), dim);
}

namespace internal {

/// `resolve_dim`, but a 0-d tensor has no dim at all.
int existing_dim(const Tensor& x, int dim);

/// A 0-d tensor as a vector of one element, and any other as it is.
Tensor at_least_1d(const Tensor& x);

/// The elements of `x` along `dim` of a tensor whose other dims, up to `rank`, have size 1.
Tensor along_dim(const Tensor& x, int dim, int rank);

/// `shape` with `sizes` in place of `dim`.
Shape with_dims(const Shape& shape, int dim, const Shape& sizes);

}  // namespace internal
}  // namespace lamina
