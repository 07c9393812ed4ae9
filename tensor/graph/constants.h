#pragma once

#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina::internal {

/// The value of a plain tensor that stores just one element, which it may broadcast.
std::optional<double> uniform_value(const Tensor& x);

/// Whether `a` and `b` are one tensor, or plain ones with the same bits, broadcast alike.
bool same_elements(const Tensor& a, const Tensor& b);

}  // namespace lamina::internal
