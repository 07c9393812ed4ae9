#pragma once

#include <lamina/transforms/graph/graph.h>

#include <string>

namespace lamina::internal {

/// A line for each input, constant and node.
std::string as_text(std::span<const Graph> graphs);

std::string as_graphviz(std::span<const Graph> graphs);

}  // namespace lamina::internal
