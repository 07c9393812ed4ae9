#pragma once

#include <lamina/tensor/graph/graph.h>

#include <lamina/tensor/graph/step.h>
#include <vector>

// What the passes ask of a node: above all, which dims of its operands and results are independent slices of its work.
namespace lamina::internal {

/// Where `item` is in `list`, or `Axis::kShared`.
inline int position_of(const Dims& list, int item) {
  const int* found = std::ranges::find(list, item);
  return found == list.end() ? Axis::kShared : static_cast<int>(found - list.begin());
}

/// The axes of size above 1, in the order of the first result's dims. It may miss some.
std::vector<Axis> parallel_axes(const Graph& graph, const Node& node);

/// The node's primitive, for operands that have `size` along `axis`.
OwnedPrimitive resized(const Node& node, const Axis& axis, int64_t size);

bool is_elementwise(const Node& node);

/// Whether the result is usually the operand's own memory.
bool is_view(const Node& node);

/// Whether a kernel computes it, rather than a body, a user's function or a step.
bool runs_as_kernel(const Node& node);

/// Whether it is a call, a branch or a loop, whose bodies are graphs.
bool has_graph_bodies(const Node& node);

/// `rank` dims of size 1.
Shape unit_shape(size_t rank);

/// The least label that neither operand of `product` has.
int unused_label(const Contract& product);

}  // namespace lamina::internal
