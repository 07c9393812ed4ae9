#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina {

/// The `p`-norm distance between each row of `a` [..., n, d] and each of `b` [..., m, d], as [..., n, m]. Where two
/// rows coincide the derivative is 0.
Tensor cdist(const Tensor& a, const Tensor& b, double p = 2);

namespace linalg {

/// The cross product of the 3-vectors along `dim`. The other dims broadcast.
Tensor cross(const Tensor& a, const Tensor& b, Dim dim = -1);

}  // namespace linalg
}  // namespace lamina
