#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/graph/graph.h>

#include <vector>

// What a node does besides giving results.
namespace lamina::internal {

/// The bodies of a primitive, as far as they have been staged.
std::vector<Subgraph> subgraphs_of(Primitive primitive);

/// A call, branch or loop, with `change` applied to each of its bodies.
OwnedPrimitive with_bodies(Primitive primitive, absl::FunctionRef<Subgraph(const Subgraph&)> change);

/// Whether it prints or communicates, so that it must run once each time, and in its place.
bool has_effect(Primitive primitive);

/// Whether the node throws on some operands.
bool can_fail(const Graph& graph, const Node& node);

/// Whether it makes a difference even if its results are not used.
inline bool is_observable(const Graph& graph, const Node& node) {
  return can_fail(graph, node) || has_effect(node.primitive);
}

}  // namespace lamina::internal
