#pragma once

#include <lamina/tensor/graph/graph.h>

// Times, in units of what it takes to read one float32 element.
namespace lamina::internal {

double cost_of_product(double multiplications, double read, double written);

double cost_of(const Graph& graph, const Node& node);

}  // namespace lamina::internal
