#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina {

/// The `p`-norm distance between each row of `a` [..., n, d] and each of `b` [..., m, d], as [..., n, m]. Where two
/// rows coincide the first derivative is 0, and there is no second.
Tensor cdist(const Tensor& a, const Tensor& b, double p = 2);

/// The squares of the Euclidean distances, which have derivatives of every order where rows coincide too.
Tensor squared_cdist(const Tensor& a, const Tensor& b);

namespace linalg {

/// The cross product of the 3-vectors along `dim`. The other dims broadcast.
Tensor cross(const Tensor& a, const Tensor& b, Dim dim = -1);

}  // namespace linalg
}  // namespace lamina
