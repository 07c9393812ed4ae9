#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina {

/// exp(x) scaled to sum to 1 along `dim`, and its logarithm. Neither overflows.
Tensor softmax(const Tensor& x, Dim dim);
Tensor log_softmax(const Tensor& x, Dim dim);

}  // namespace lamina
