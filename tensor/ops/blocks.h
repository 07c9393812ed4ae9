#pragma once

#include <cstdint>

// For operations over all pairs, which work a block at a time so that the pairs never all exist.
namespace lamina::internal {

/// How many elements a block should have. It is fewer inside `vmap`, where each stands for a batch.
int64_t block_elements();

}  // namespace lamina::internal
