#pragma once

#include <lamina/functorch/levels/vmap_level.h>

// Moves between a level's hidden batch dim and a dim that every transform can see. Each is the other's transpose.
namespace lamina::internal {

/// The values of `x` for all the examples of `level`, along a new dim 0. It is the same for each of them.
Tensor join_examples(VmapLevel& level, Tensor x);

/// Row i of `x` for example i of `level`.
Tensor split_examples(VmapLevel& level, Tensor x);

}  // namespace lamina::internal
