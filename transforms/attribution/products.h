#pragma once

#include <lamina/transforms/attribution/examples.h>

namespace lamina::internal {

/// Each leaf of the result holds the batch's examples along dim 0.
Tensors gradients_of(const ExampleBatch& batch, const Tensors& params, const Tensors& examples);

/// The matrix of the inner products of each tree of `a` with each of `b`, whose leaves hold them along dim 0.
Tensor inner_products(const Tensors& a, const Tensors& b);

}  // namespace lamina::internal
