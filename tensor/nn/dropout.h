#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina {

/// Zeroes each element with probability `p`, and divides the rest by 1 - `p`. Unless `training`, it gives `x`. Without
/// a key it draws as `rand` does, and so follows the `randomness` option of `vmap`.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);
Tensor dropout(const Tensor& key, const Tensor& x, double p = 0.5, bool training = true);

}  // namespace lamina
