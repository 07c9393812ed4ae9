#include <lamina/transforms/compile/constants.h>
#include <lamina/transforms/compile/passes/passes.h>
#include <lamina/transforms/compile/passes/rewriter.h>
#include <lamina/transforms/compile/step.h>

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

bool can_fail(const Graph& graph, const Node& node) {
  return node.primitive.visit([&]<class P>(const P& p) {
    if constexpr (std::same_as<P, Binary>) {
      return Binary::kRows[p.function].domain == Domain::kDivision &&
             !is_floating_point(graph.dtype(node.operands[1])) &&
             uniform_value(graph.constants[node.operands[1]]).value_or(0) == 0;
    } else if constexpr (std::same_as<P, Lu>) {
      return p.refuse_singular;
    } else {
      return std::same_as<P, Require> || std::same_as<P, Gather> || std::same_as<P, ScatterAdd> ||
             std::same_as<P, Put> || std::same_as<P, ScatterExtremum> || std::same_as<P, CrossEntropy> ||
             std::same_as<P, Cholesky> || std::same_as<P, Opaque>;
    }
  });
}

void remove_dead_code(Graph& graph) {
  remove_dead_nodes(graph, can_fail);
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
  remove_dead_nodes(graph, can_fail);
}

}  // namespace lamina::internal
