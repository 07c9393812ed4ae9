#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

namespace lamina::internal {

void remove_dead_code(Graph& graph) {
  remove_dead_nodes(graph);
  const std::vector<int> uses = use_counts(graph);
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    const auto* scatter = node.primitive.get_if<ScatterAdd>();
    if (scatter == nullptr || uses[node.results[0]] > 0 || graph.numel(node.operands[0]) == 0) return std::nullopt;
    return rewriter.check_indices({scatter->dim, scatter->rules}, scatter->shape.size(), scatter->shape[scatter->dim],
                                  node.operands[1]);
  });
  remove_dead_nodes(graph);
}

}  // namespace lamina::internal
