#include <lamina/transforms/compile/axes.h>
#include <lamina/transforms/compile/passes/order.h>
#include <lamina/transforms/compile/passes/passes.h>

#include <queue>

namespace lamina::internal {

void sort_nodes(Graph& graph, absl::FunctionRef<bool(const Node&)> is_urgent) {
  const std::vector<int> producers = producers_of(graph);
  std::vector<int> waiting_for(graph.nodes.size());
  std::vector<SmallVector<int, 4>> consumers(graph.nodes.size());
  std::priority_queue<std::pair<bool, int>> ready;
  const auto make_ready = [&](int index) { ready.emplace(is_urgent(graph.nodes[index]), -index); };
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId operand : graph.nodes[index].operands) {
      if (producers[operand] == kNoNode) continue;
      consumers[producers[operand]].push_back(index);
      ++waiting_for[index];
    }
    if (waiting_for[index] == 0) make_ready(index);
  }
  std::vector<Node> sorted;
  while (!ready.empty()) {
    const int index = -ready.top().second;
    ready.pop();
    sorted.push_back(std::move(graph.nodes[index]));
    for (const int consumer : consumers[index]) {
      if (--waiting_for[consumer] == 0) make_ready(consumer);
    }
  }
  graph.nodes = std::move(sorted);
}

void plan_memory(Graph& graph) {
  const std::vector<int> producers = producers_of(graph);
  sort_nodes(graph, [&](const Node& node) {
    // Checks keep their order, so that the error is the one that the function would meet first.
    if (can_fail(graph, node) && node.primitive.get_if<Opaque>() == nullptr) return false;
    int64_t read = 0;
    int64_t written = 0;
    for (const ValueId operand : node.operands) read += producers[operand] != kNoNode ? graph.bytes(operand) : 0;
    for (const ValueId result : node.results) written += is_view(node) ? 0 : graph.bytes(result);
    return 8 * written < read;
  });
}

}  // namespace lamina::internal
