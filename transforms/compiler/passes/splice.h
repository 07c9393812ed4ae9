#pragma once

#include <lamina/tensor/graph/graph.h>

namespace lamina::internal {

/// Appends the nodes of `body` to `graph`, with `operands` for its inputs, and gives the values of its outputs.
ValueIds splice(Graph& graph, const Graph& body, const ValueIds& operands);

}  // namespace lamina::internal
