#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/sorting.h>

// Operations that run along a dim. Integers and bools are added and multiplied as int64.
namespace lamina {

/// The running sum or product along `dim`. Derivatives of any order are right at zeros.
Tensor cumsum(const Tensor& x, Dim dim);
Tensor cumprod(const Tensor& x, Dim dim);

/// The largest or smallest element so far along `dim`, and its last position. NaN wins.
ValuesAndIndices cummax(const Tensor& x, Dim dim);
ValuesAndIndices cummin(const Tensor& x, Dim dim);

/// log(cumsum(exp(x))), without overflow or underflow.
Tensor logcumsumexp(const Tensor& x, Dim dim);

/// The differences between neighbours along `dim`, taken `n` times, up to 65,536.
Tensor diff(const Tensor& x);
Tensor diff(const Tensor& x, int n, Dim dim = -1);

}  // namespace lamina
