#pragma once

#include <lamina/tensor/core/tensor.h>

// Operations that run along a dim. Integers and bools are added and multiplied as int64.
namespace lamina {

/// The running sum or product along `dim`. Derivatives of any order are right at zeros.
Tensor cumsum(const Tensor& x, Dim dim);
Tensor cumprod(const Tensor& x, Dim dim);

/// The differences between neighbours along `dim`, taken `n` times, up to 65,536.
Tensor diff(const Tensor& x);
Tensor diff(const Tensor& x, int n, Dim dim = -1);

}  // namespace lamina
