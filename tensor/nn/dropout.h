#pragma once

#include <lamina/tensor/core/tensor.h>

#include <concepts>

namespace lamina {

/// Zeroes each element with probability `p`, and divides the rest by 1 - `p`. Unless `training`, it gives `x`. Without
/// a key it draws as `rand` does, and so follows the `randomness` option of `vmap`.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);
Tensor dropout(const Tensor& key, const Tensor& x, double p = 0.5, bool training = true);

/// The probability comes before the flag: `dropout(x, 0.5, training)`.
void dropout(const Tensor& x, std::same_as<bool> auto training) = delete;
void dropout(const Tensor& key, const Tensor& x, std::same_as<bool> auto training) = delete;

}  // namespace lamina
