#pragma once

#include <lamina/transforms/compiler/codegen/array.h>
#include <lamina/transforms/compiler/codegen/schedule.h>

// Each of these adds the instructions for part of a graph that is in its basic form, and gives its results.
namespace lamina::internal::codegen {

Arrays emit_graph(const Context& at, const Graph& graph, Arrays inputs, const Destinations& destinations);

/// Nodes that share a loop over one of their dims.
Arrays emit_loop(const Context& at, const Graph& graph, const Task& loop, Arrays inputs,
                 const Destinations& destinations);

/// One node, with the arrays that it reads.
struct Operation {
  const TensorType& type(int result = 0) const { return graph.types[node.results[result]]; }
  /// The words for an error.
  std::string failure(const std::string& cause) const {
    return (node.call != nullptr ? node.call : "jit") + (": " + cause);
  }

  const Context& at;
  const Graph& graph;
  const Node& node;
  Arrays operands;
  const Destinations& destinations;
};

/// Views, and elementwise work, reductions and products, which it unrolls.
Array emit_arithmetic(Operation& op);

Arrays emit(const Cond& p, Operation& op);
Arrays emit(const Scan& p, Operation& op);
Arrays emit(const While& p, Operation& op);

Arrays emit(const Assemble& p, Operation& op);
Arrays emit(const Gather& p, Operation& op);
Arrays emit(const ScatterAdd& p, Operation& op);
Arrays emit(const ScatterExtremum& p, Operation& op);
Arrays emit(const Put& p, Operation& op);
Arrays emit(const Recurrence& p, Operation& op);
Arrays emit(const StandIn& p, Operation& op);
Arrays emit(const Require& p, Operation& op);

Arrays emit(const Lu& p, Operation& op);
Arrays emit(const Solve& p, Operation& op);
Arrays emit(const SolveTriangular& p, Operation& op);
Arrays emit(const Determinant& p, Operation& op);
Arrays emit(const Cholesky& p, Operation& op);
Arrays emit(const Qr& p, Operation& op);

}  // namespace lamina::internal::codegen
