#pragma once

#include <lamina/tensor/graph/graph.h>
#include <lamina/transforms/compiler/codegen/context.h>

#include <string>

namespace lamina::internal::codegen {

/// The routine for a graph in its basic form. Its arguments are the inputs and then the outputs, each in row-major
/// order.
Routine generate(const Graph& graph, const Machine& machine);

/// The loops and branches of a routine, with the number of instructions in each.
std::string outline_of(const Routine& routine);

}  // namespace lamina::internal::codegen
