#pragma once

#include <lamina/tensor/core/tensor.h>

#include <absl/functional/function_ref.h>

namespace lamina::internal {

/// How a rule treats a zero tangent or cotangent times an infinite or NaN slope. If zeros are strong that is zero. Only
/// factors that are not finite are touched, so that one which is zero by chance keeps its own derivative.
struct Zeros {
  /// `factor`, made zero where it is not finite and `other` is zero all along `mixed_dims`.
  Tensor muted(const Tensor& factor, const Tensor& other, const Dims& mixed_dims = {}) const;

  /// A step of the chain rule: `t * slope`, which is zero where either is.
  Tensor chained(Tensor t, const Tensor& slope) const;

  /// `product(t, x)`, a sum of products, without the terms that have a factor of zero.
  Tensor muted_product(absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> product, const Tensor& t,
                       const Tensor& x) const;

  bool are_strong;
};

}  // namespace lamina::internal
