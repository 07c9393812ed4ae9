#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/tensor.h>

namespace lamina::internal {

using VectorFunction = absl::FunctionRef<Tensor(const Tensor&)>;

Tensor nonzero_or_one(const Tensor& x);

/// The Euclidean norm, without overflow.
Tensor length_of(const Tensor& x);

}  // namespace lamina::internal
