#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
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

Tensors replay(const Graph& graph, std::span<const Tensor> inputs) {
  std::vector<int> uses_left(graph.types.size());
  for (const ValueId output : graph.outputs) ++uses_left[output];
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) ++uses_left[operand];
  }
  Tensors values(graph.types.size());
  // A value moves to its last use, where its memory can be reused.
  const auto use = [&](ValueId id) { return --uses_left[id] == 0 ? std::move(values[id]) : values[id]; };

  for (size_t i = 0; i < graph.inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  const auto unnamed = Call::pause();
  for (const Node& node : graph.nodes) {
    const Call call(node.call);
    TensorList operands;
    for (const ValueId operand : node.operands) operands.push_back(use(operand));
    TensorList results = dispatch(node.primitive, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      if (uses_left[node.results[i]] > 0) values[node.results[i]] = std::move(results[i]);
    }
  }
  Tensors outputs;
  for (const ValueId output : graph.outputs) outputs.push_back(use(output));
  return outputs;
}

}  // namespace lamina::internal
