#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/graph/graph.h>

namespace lamina::internal {

/// Puts each node after those that it needs. Of the nodes that are ready, an urgent one goes first, or else the
/// earliest.
void sort_nodes(Graph& graph, absl::FunctionRef<bool(const Node&)> is_urgent);

}  // namespace lamina::internal
