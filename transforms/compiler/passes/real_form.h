#pragma once

#include <lamina/tensor/graph/stage.h>

namespace lamina::internal {

/// Whether the graph or any of its bodies takes, gives or computes on complex values.
bool needs_real_form(const Graph& graph);

/// The same function, of real tensors with a last dim of 2 in the place of complex ones. What has no short formula in
/// the parts becomes a call of its kernel, which passes cannot see into. So every rewrite needs to hold only for real
/// numbers.
Graph real_form(Graph graph, const StageOptions& options);

}  // namespace lamina::internal
