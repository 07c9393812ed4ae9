
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>

namespace lamina::internal {

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.types.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  std::vector<Node> kept;
  for (; !graph.nodes.empty(); graph.nodes.pop_back()) {
    Node& node = graph.nodes.back();
    if (std::ranges::none_of(node.results, [&](ValueId id) -> bool { return needed[id]; }) &&
        !is_observable(graph, node))
      continue;
    for (const ValueId operand : node.operands) needed[operand] = true;
    kept.push_back(std::move(node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

std::vector<int> producers_of(const Graph& graph) {
  std::vector<int> producers(graph.types.size(), kNoNode);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId result : graph.nodes[index].results) producers[result] = index;
  }
  return producers;
}

std::vector<int> use_counts(const Graph& graph) {
  std::vector<int> uses(graph.types.size());
  for (const ValueId output : graph.outputs) ++uses[output];
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) ++uses[operand];
  }
  return uses;
}

ValueId Graph::add_node(Primitive primitive, ValueIds operands, const char* call) {
  TensorList stand_ins;
  for (const ValueId operand : operands) stand_ins.push_back(shape_only(shape(operand), dtype(operand)));
  const ValueId result = add_value(result_types(primitive, stand_ins)[0]);
  nodes.push_back({primitive, std::move(operands), result, call});
  return result;
}

ResultTypes Graph::types_of(std::span<const ValueId> values) const {
  ResultTypes list;
  for (const ValueId value : values) list.push_back(types[value]);
  return list;
}

}  // namespace lamina::internal
