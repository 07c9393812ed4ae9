#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

namespace lamina::internal {
namespace {

/// A gather from a table that is one element in memory only looks at its indices.
ValueId check_indices(Rewriter& rewriter, const ScatterAdd& scatter, ValueId index) {
  Shape table;
  table.resize(scatter.shape.size(), 1);
  table[scatter.dim] = scatter.shape[scatter.dim];
  return rewriter.add(Gather{scatter.dim, scatter.rules},
                      {rewriter.expand(rewriter.number(false, kBool), table), index});
}

}  // namespace

void remove_dead_code(Graph& graph) {
  remove_dead_nodes(graph);
  std::vector<bool> used(graph.types.size());
  for (const ValueId output : graph.outputs) used[output] = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) used[operand] = true;
  }
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    const auto* scatter = node.primitive.get_if<ScatterAdd>();
    if (scatter == nullptr || used[node.results[0]] || graph.numel(node.operands[0]) == 0) return std::nullopt;
    return check_indices(rewriter, *scatter, node.operands[1]);
  });
  remove_dead_nodes(graph);
}

}  // namespace lamina::internal
