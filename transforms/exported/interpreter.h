#pragma once

#include <lamina/transforms/exported/model.h>

#include <vector>

namespace lamina::internal::exported {

/// Applies a block's operations. What they write to an input is seen by the later ones, but not by the caller.
std::vector<Value> interpret(const Block& block, std::vector<Value> inputs);

}  // namespace lamina::internal::exported
