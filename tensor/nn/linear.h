#pragma once

#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina {

/// `x` times the transpose of `weight`, plus `bias`. `x` is [..., in] and `weight` is [out, in].
Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {});

}  // namespace lamina
