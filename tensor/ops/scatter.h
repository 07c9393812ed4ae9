#pragma once

#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/subscript.h>

// Operations that give `x` with values written at some positions. They keep its dtype, and an index out of range is an
// error. Where two values are written to one position, the later wins.
//
// Given `std::move(x)`, those with such an overload write in its memory if nothing else can see it, so that filling a
// tensor row by row takes linear time. If the call is refused, `x` keeps its value.
namespace lamina {

/// `out[index[i][j]][j] = source[i][j]` for `dim` 0, and likewise for others.
Tensor scatter(const Tensor& x, Dim dim, const Tensor& index, Operand source);
Tensor scatter(Tensor&& x, Dim dim, const Tensor& index, Operand source);

/// Like `scatter`, but adds.
Tensor scatter_add(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source);
Tensor scatter_add(Tensor&& x, Dim dim, const Tensor& index, const Tensor& source);

/// How the values for one position are combined.
using ScatterReduction = OneOf<kSum, kProd, kMean, kAmax, kAmin>;

/// Like `scatter`, but combines the values for one position, and with `include_self` the one that was there.
Tensor scatter_reduce(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source, ScatterReduction reduce,
                      bool include_self = true);

/// Adds `alpha` times slice `i` of `source` to slice `index[i]` along `dim`.
Tensor index_add(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source, Scalar alpha = 1);
Tensor index_add(Tensor&& x, Dim dim, const Tensor& index, const Tensor& source, Scalar alpha = 1);

/// What `x[index] = values` would do, or `+=` with `accumulate`: `x = index_put(x, {i}, y)`. The values broadcast.
Tensor index_put(const Tensor& x, const Index& index, Operand values, bool accumulate = false);
Tensor index_put(Tensor&& x, const Index& index, Operand values, bool accumulate = false);

/// A new last dim with 1 at each of `indices`, as int64. With -1, `classes` is read from them, which `vmap` refuses.
Tensor one_hot(const Tensor& indices, int64_t classes = -1);

}  // namespace lamina
