#pragma once

#include <lamina/tensor/core/interpreter.h>

// For operations over all pairs, which work a block at a time so that the pairs never all exist.
namespace lamina::internal {

/// How many elements a block should have. It is fewer inside `vmap`, where each stands for a batch.
int64_t block_elements();

/// `f(operands)`, where no derivative of any order keeps anything but the operands. `f` runs again for each, perhaps
/// after this call, so it must capture by value, and no tensor. All its large values must depend on the first operand,
/// or on random keys.
Tensors recomputed(const LeafFunction& f, Tensors operands);

}  // namespace lamina::internal
