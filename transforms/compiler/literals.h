#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina::internal {

inline constexpr int64_t kLongestLiteral = 256;

/// Whether a plan may be specialised to the values of this plain input, which then become part of its key.
///
/// That is so if the function made it and dropped it, and it is a small whole number or a short run of them, as
/// exponents, seeds and bases are. Other numbers, such as a learning rate, stay inputs and can change without a new
/// plan.
bool is_literal(const Tensor& x);

}  // namespace lamina::internal
