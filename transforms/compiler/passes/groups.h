#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/graph/graph.h>

#include <optional>

namespace lamina::internal {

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
