#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/graph/graph.h>

namespace lamina::internal {

/// In a graph that has effects, these and the checks keep their order. For each, this gives the one before it, and for
/// all other nodes `kNoNode`.
std::vector<int> observed_before(const Graph& graph);

/// Puts each node after those that it needs. Of the nodes that are ready, an urgent one goes first, or else the
/// earliest.
void sort_nodes(Graph& graph, absl::FunctionRef<bool(const Node&)> is_urgent);

}  // namespace lamina::internal
