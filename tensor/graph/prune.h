#pragma once

#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>

namespace lamina::internal {

/// Drops what no output needs, inside branches and loops too. Nodes from `first_observed` on keep their errors and
/// effects. Those before it have been run already, and are only repeated for their results.
void prune(Graph& graph, size_t first_observed = 0);

/// `graph` without its checks and prints, for a second run that must not repeat them.
Graph silenced(Graph graph);

/// For each input, whether any node or output reads it.
Flags used_inputs(const Graph& graph);

}  // namespace lamina::internal
