#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/order.h>
#include <lamina/transforms/compiler/passes/passes.h>

#include <lamina/tensor/graph/step.h>
#include <queue>

namespace lamina::internal {

std::vector<int> observed_before(const Graph& graph) {
  std::vector<int> earlier(graph.nodes.size(), kNoNode);
  if (std::ranges::none_of(graph.nodes, has_effect, &Node::primitive)) return earlier;
  for (int index = 0, last = kNoNode; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    if (is_observable(graph, node) && as_step(node) == nullptr) earlier[index] = std::exchange(last, index);
  }
  return earlier;
}

void sort_nodes(Graph& graph, absl::FunctionRef<bool(const Node&)> is_urgent) {
  const std::vector<int> producers = producers_of(graph);
  std::vector<int> waiting_for(graph.nodes.size());
  std::vector<SmallVector<int, 4>> consumers(graph.nodes.size());
  std::priority_queue<std::pair<bool, int>> ready;
  const auto make_ready = [&](int index) { ready.emplace(is_urgent(graph.nodes[index]), -index); };
  const std::vector<int> earlier = observed_before(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const auto wait_for = [&](int other) {
      if (other == kNoNode) return;
      consumers[other].push_back(index);
      ++waiting_for[index];
    };
    wait_for(earlier[index]);
    for (const ValueId operand : graph.nodes[index].operands) wait_for(producers[operand]);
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
    if (is_observable(graph, node) && as_step(node) == nullptr) return false;
    int64_t read = 0;
    int64_t written = 0;
    for (const ValueId operand : node.operands) read += producers[operand] != kNoNode ? graph.bytes(operand) : 0;
    for (const ValueId result : node.results) written += is_view(node) ? 0 : graph.bytes(result);
    return 8 * written < read;
  });
}

}  // namespace lamina::internal
