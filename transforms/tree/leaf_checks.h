#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <cstdint>
#include <string>

// Checks of the tensors in trees, whose errors give the path to the one at fault. The caller opens the `Call`.
namespace lamina::internal {

/// Refuses a leaf that is undefined or neither floating nor complex.
void check_floating_leaves(const FlatTree& tree, const std::string& name);

/// Refuses trees that differ in their branches or in the shape of a leaf.
void check_same_shapes(const FlatTree& a, const std::string& a_name, const FlatTree& b, const std::string& b_name);

/// The size that every leaf has along `dim`. There must be a leaf. `advice` ends the message about one that differs.
int64_t common_size(const FlatTree& tree, int dim, const char* advice = "");

}  // namespace lamina::internal
