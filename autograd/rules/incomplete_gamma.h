#pragma once

#include <lamina/tensor/core/tensor.h>

namespace lamina::internal {

/// x^(a - 1) exp(-x) / Γ(a), differentiated `order` times by `a`.
Tensor gamma_density(int order, const Tensor& a, const Tensor& x);

}  // namespace lamina::internal
