#pragma once

#include <lamina/tensor/graph/graph.h>

namespace lamina::internal {

/// Whether two graphs that were staged by the same code do the same, however they number their values. Rules that have
/// not been staged are taken to be equal if their names are.
bool is_same_graph(const Graph& a, const Graph& b);

}  // namespace lamina::internal
