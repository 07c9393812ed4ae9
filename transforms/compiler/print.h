#pragma once

#include <lamina/tensor/graph/graph.h>

#include <lamina/tensor/graph/step.h>
#include <string>

namespace lamina::internal {

/// A graph, and how many times in a row it was run.
struct ShownGraph {
  Graph graph;
  bool is_optimized;
  int64_t runs = 1;
};

/// A line for each input and node, with any bodies indented under their node.
std::string as_text(std::span<const ShownGraph> graphs);
std::string as_graphviz(std::span<const ShownGraph> graphs);

/// That of all the steps in optimised graphs, one after another.
MachineCode machine_code_of(std::span<const ShownGraph> graphs);

}  // namespace lamina::internal
