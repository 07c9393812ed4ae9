#pragma once

#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/sparse/pattern.h>

#include <optional>

namespace lamina::internal {

struct PatternLimits {
  int64_t entries;
  int64_t work;
};

/// The pattern of the Jacobian of the first result of `f` by its first input, or nothing if it is past the limits. It
/// holds for all values of the inputs, but for those that `known` has a value for.
std::optional<Pattern> find_pattern(const Program& f, const Tensors& known, PatternLimits limits);

}  // namespace lamina::internal
