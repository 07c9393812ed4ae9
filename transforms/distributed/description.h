#pragma once

#include <lamina/transforms/distributed/agreement.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <span>
#include <string>

// Puts into words what the ranks must agree on.
namespace lamina::internal {

std::string describe_type(const Tensor& x);

/// Adds the path, dtype and shape of each leaf, all of which must be defined.
void describe_leaves(const FlatTree& tree, Intent& intent);

/// The levels that follow the derivative of any of `tensors`.
std::string describe_derivatives(std::span<const Tensor> tensors);

}  // namespace lamina::internal
