#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/graph/graph.h>

#include <optional>

namespace lamina::internal {

/// A use of one node's result by another.
struct Edge {
  int from;
  int to;
  bool joins;
  ValueId value;
};

/// One for each operand that a node computes. `joins(node, operand)` is asked only where both ends are `members`.
std::vector<Edge> edges_of(const Graph& graph, const std::vector<int>& producers, const std::vector<bool>& members,
                           absl::FunctionRef<bool(int, int)> joins);

/// `edges` and more that keep effects and checks in their order, all sorted by their ends.
std::vector<Edge> with_order_of_effects(const Graph& graph, std::vector<Edge> edges);

/// A stage for each node, which rises wherever a path leaves a member other than by joining. So no path leaves a set of
/// members of one stage and comes back to it. `edges` are in the order of their ends.
std::vector<int> stages_of(const std::vector<bool>& members, std::vector<Edge> edges);

/// Connected nodes that can run as one.
struct Group {
  std::vector<int> nodes;
  /// What the rest of the graph needs of it. A view is left to be taken outside, so it is never among these.
  ValueIds outputs;
};

/// Groups the nodes that are `members`, along the operands that `joins(node, operand)` accepts, and puts in the place
/// of each group the node that `merge` gives, if it gives one. `joins` is asked only about results of members.
void merge_groups(Graph& graph, std::vector<bool> members, absl::FunctionRef<bool(int, int)> joins,
                  absl::FunctionRef<std::optional<Node>(const Group&)> merge);

}  // namespace lamina::internal
