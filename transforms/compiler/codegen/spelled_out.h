#pragma once

#include <lamina/tensor/graph/graph.h>

namespace lamina::internal::codegen {

/// Whether a node without a body is basic, or can be written with those that are.
bool can_be_spelled_out(const Graph& graph, const Node& node);

/// Applies such a primitive by applying basic ones. Each gives what its kernel does, up to rounding.
Tensors spelled_out(Primitive primitive, Tensors operands);

}  // namespace lamina::internal::codegen
