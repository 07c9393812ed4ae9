#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/autograd/zero_policy.h>
#include <lamina/tensor/core/tensor.h>

// What rules do when `zeros_are_strong`. Only slopes that are not finite are touched, so that a direction which is zero
// by chance keeps its own derivative.
namespace lamina::internal {

/// `slope`, made zero where it is not finite and `t` is zero all along `mixed_dims`.
Tensor muted(const Tensor& slope, const Tensor& t, const Dims& mixed_dims = {});

/// `product(t, x)`, a sum of products, without the terms in which `t` is zero.
Tensor muted_product(absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product, const Tensor& t, const Tensor& x);

}  // namespace lamina::internal
