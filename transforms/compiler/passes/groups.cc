#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/disjoint_sets.h>
#include <lamina/transforms/compiler/passes/groups.h>
#include <lamina/transforms/compiler/passes/order.h>

#include <lamina/tensor/graph/effects.h>
#include <climits>
#include <map>
#include <set>

namespace lamina::internal {
namespace {

constexpr int64_t kMostValues = 4;
constexpr int64_t kNegligibleBytes = 1 << 20;

/// A group runs when its last node would, and until then holds what its other nodes would have freed. This cuts the
/// edges of a long chain where that comes to more than a few values.
void limit_what_is_held(const Graph& graph, const std::vector<bool>& members, std::vector<Edge>& edges) {
  struct Held {
    int64_t bytes = 0;
    int64_t largest = 0;
  };
  std::vector<int> last_use(graph.types.size());
  for (const Edge& edge : edges) last_use[edge.value] = edge.to;
  DisjointSets sets(members.size());
  std::vector<Held> held(members.size());
  for (auto first = edges.begin(), last = first; first != edges.end(); first = last) {
    const int node = first->to;
    last = std::find_if(first, edges.end(), [&](const Edge& edge) { return edge.to != node; });
    // The lightest go first, so that it is the chain that is cut, and not what feeds this link of it.
    std::sort(first, last, [&](const Edge& a, const Edge& b) {
      return held[sets.find(a.from)].bytes < held[sets.find(b.from)].bytes;
    });
    for (Edge& edge : std::span(first, last)) {
      if (!members[node] || sets.find(edge.from) == sets.find(node)) continue;
      const Held own = held[sets.find(node)];
      const int64_t bytes = graph.bytes(edge.value);
      const Held theirs = held[sets.find(edge.from)];
      const Held both{own.bytes + theirs.bytes, std::max({own.largest, theirs.largest, bytes})};
      edge.joins = edge.joins && both.bytes <= kMostValues * both.largest + kNegligibleBytes;
      if (edge.joins) sets.unite(edge.from, node);
      const int64_t freed = last_use[edge.value] == node ? bytes : 0;
      held[sets.find(node)] = edge.joins ? both : Held{own.bytes + freed, std::max(own.largest, bytes)};
    }
  }
}

/// For each value, the last node that reads it or a view of it. Outputs outlast all nodes.
std::vector<int> last_uses_of(const Graph& graph) {
  std::vector<int> last_use(graph.types.size());
  for (const ValueId output : graph.outputs) last_use[output] = static_cast<int>(graph.nodes.size());
  for (int index = static_cast<int>(graph.nodes.size()); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const int until = is_view(node) ? last_use[node.results[0]] : index;
    for (const ValueId operand : node.operands) last_use[operand] = std::max(last_use[operand], until);
  }
  return last_use;
}

/// A group holds all its inputs and outputs at once. This says whether they take far more memory than they would at
/// their peak if its nodes ran one by one.
bool hoards(const Graph& graph, const std::vector<int>& producers, const std::vector<int>& last_use,
            const Group& group) {
  std::set<ValueId> crossing(group.outputs.begin(), group.outputs.end());
  for (const int index : group.nodes) {
    for (const ValueId operand : graph.nodes[index].operands) {
      if (producers[operand] != kNoNode && !std::ranges::binary_search(group.nodes, producers[operand]))
        crossing.insert(operand);
    }
  }
  std::map<int, int64_t> changes;
  int64_t total = 0;
  for (const ValueId value : crossing) {
    const int64_t bytes = is_view(graph.nodes[producers[value]]) ? 0 : graph.bytes(value);
    total += bytes;
    changes[producers[value]] += bytes;
    changes[last_use[value] + 1] -= bytes;
  }
  int64_t most = 0;
  for (int64_t held = 0; const auto& [index, change] : changes) most = std::max(most, held += change);
  return total > kMostValues * most + kNegligibleBytes;
}

}  // namespace

std::vector<Edge> edges_of(const Graph& graph, const std::vector<int>& producers, const std::vector<bool>& members,
                           absl::FunctionRef<bool(int, int)> joins) {
  std::vector<Edge> edges;
  for (int to = 0; to < std::ssize(graph.nodes); ++to) {
    const ValueIds& operands = graph.nodes[to].operands;
    for (int i = 0; i < std::ssize(operands); ++i) {
      const int from = producers[operands[i]];
      if (from != kNoNode) edges.push_back({from, to, members[from] && members[to] && joins(to, i), operands[i]});
    }
  }
  return edges;
}

std::vector<Edge> with_order_of_effects(const Graph& graph, std::vector<Edge> edges) {
  for (int node = 0; const int earlier : observed_before(graph)) {
    if (earlier != kNoNode) edges.push_back({earlier, node, /*joins=*/false, 0});
    ++node;
  }
  std::ranges::sort(edges, {}, &Edge::to);
  return edges;
}

std::vector<int> stages_of(const std::vector<bool>& members, std::vector<Edge> edges) {
  const auto rise = [&](const Edge& edge) { return static_cast<int>(members[edge.from] && !edge.joins); };
  std::vector<int> stages(members.size());
  for (const Edge& edge : edges) stages[edge.to] = std::max(stages[edge.to], stages[edge.from] + rise(edge));

  // A member that could have started early waits for the nodes that it joins.
  std::ranges::sort(edges, std::greater(), &Edge::from);
  auto edge = edges.begin();
  for (int node = static_cast<int>(members.size()) - 1; node >= 0; --node) {
    int latest = INT_MAX;
    int joined = INT_MAX;
    for (; edge != edges.end() && edge->from == node; ++edge) {
      latest = std::min(latest, stages[edge->to] - rise(*edge));
      if (edge->joins) joined = std::min(joined, stages[edge->to]);
    }
    if (!members[node] || (latest == joined && joined != INT_MAX)) stages[node] = latest;
  }
  return stages;
}

void merge_groups(Graph& graph, std::vector<bool> members, absl::FunctionRef<bool(int, int)> joins,
                  absl::FunctionRef<std::optional<Node>(const Group&)> merge) {
  const int count = static_cast<int>(graph.nodes.size());
  const std::vector<int> producers = producers_of(graph);
  if (std::ranges::any_of(graph.nodes, has_effect, &Node::primitive)) {
    for (int node = 0; node < count; ++node)
      members[node] = members[node] && (as_step(graph.nodes[node]) != nullptr || !can_fail(graph, graph.nodes[node]));
  }
  std::vector<Edge> edges = edges_of(graph, producers, members, joins);
  limit_what_is_held(graph, members, edges);
  // No group may wait for an effect that comes after one which waits for the group.
  const std::vector<int> stages = stages_of(members, with_order_of_effects(graph, edges));
  DisjointSets sets(count);
  for (const Edge& edge : edges) {
    if (edge.joins && stages[edge.from] == stages[edge.to]) sets.unite(edge.from, edge.to);
  }

  std::vector<bool> needed_outside(graph.types.size());
  std::vector<bool> stays(count, true);
  std::map<int, Group> groups;
  for (const ValueId output : graph.outputs) needed_outside[output] = true;
  for (int index = count - 1; index >= 0; --index) {
    const Node& node = graph.nodes[index];
    const bool is_outer_view = is_view(node) && needed_outside[node.results[0]];
    for (const ValueId operand : node.operands) {
      if (producers[operand] != kNoNode && (is_outer_view || sets.find(producers[operand]) != sets.find(index)))
        needed_outside[operand] = true;
    }
    if (!members[index]) continue;
    Group& group = groups[sets.find(index)];
    group.nodes.push_back(index);
    for (const ValueId result : node.results) {
      if (needed_outside[result] && !is_view(node)) group.outputs.push_back(result);
    }
  }

  const std::vector<int> last_use = last_uses_of(graph);
  std::map<int, Node> merged;  // By the last node that each replaces.
  for (auto& [root, group] : groups) {
    std::ranges::reverse(group.nodes);
    std::ranges::reverse(group.outputs);
    if (group.outputs.empty() || hoards(graph, producers, last_use, group)) continue;
    std::optional<Node> node = merge(group);
    if (!node) continue;
    for (const int index : group.nodes)
      stays[index] = is_view(graph.nodes[index]) && needed_outside[graph.nodes[index].results[0]];
    merged.emplace(group.nodes.back(), std::move(*node));
  }
  std::vector<Node> nodes;
  for (int index = 0; index < count; ++index) {
    if (const auto found = merged.find(index); found != merged.end()) nodes.push_back(std::move(found->second));
    if (stays[index]) nodes.push_back(std::move(graph.nodes[index]));
  }
  graph.nodes = std::move(nodes);
  sort_nodes(graph, [](const Node& /*node*/) { return false; });
}

}  // namespace lamina::internal
