#pragma once

#include <lamina/tensor/cpu/factors.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <optional>

namespace lamina::internal::backend {

/// The label of a long batch of floating matrices that are each too small to fill vectors, if there is one.
std::optional<int> lane_label(const Factor& a, const Factor& b, const Roles& roles);

/// The products with the batch along `lane` as the vector dim.
Tensor lanewise_product_of(Factor a, Factor b, Roles roles, int lane, const Dims& labels, const TensorType& result);

}  // namespace lamina::internal::backend
