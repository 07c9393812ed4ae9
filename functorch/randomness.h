#pragma once

#include <lamina/tensor/core/modes.h>

namespace lamina {

/// What a random operation without a key does inside `vmap`: throws, gives every example the same numbers, or gives
/// each its own.
using Randomness = OneOf<kError, kSame, kDifferent>;

}  // namespace lamina
