#pragma once

#include <lamina/tensor/graph/graph.h>

#include <optional>
#include <string>

// A graph in its basic form has only the primitives that emit.h has code for. Its indices are checked by nodes of their
// own, and its bodies hold no constants but those with one value everywhere.
namespace lamina::internal::codegen {

/// The name of something in the node, or in its bodies, that has no basic form.
std::optional<std::string> obstacle_in(const Graph& graph, const Node& node);
std::optional<std::string> obstacle_in(const Graph& graph);

/// The graph must have no obstacle. The result can have one, if it needs a `Diagonalize` for itself.
Graph basic_form(Graph graph);

/// Whether that has not happened.
bool is_basic(const Graph& graph);

}  // namespace lamina::internal::codegen
