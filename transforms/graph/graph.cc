
#include <lamina/transforms/graph/graph.h>

namespace lamina::internal {

void remove_dead_nodes(Graph& graph, bool (*must_keep)(const Graph&, const Node&)) {
  std::vector<bool> needed(graph.types.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  std::vector<Node> kept;
  for (; !graph.nodes.empty(); graph.nodes.pop_back()) {
    Node& node = graph.nodes.back();
    if (std::ranges::none_of(node.results, [&](ValueId id) -> bool { return needed[id]; }) && !must_keep(graph, node))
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

}  // namespace lamina::internal
