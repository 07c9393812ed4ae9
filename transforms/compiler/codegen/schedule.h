#pragma once

#include <lamina/transforms/compiler/codegen/context.h>
#include <lamina/transforms/compiler/codegen/loop_axes.h>

#include <optional>
#include <vector>

namespace lamina::internal::codegen {

/// One node by itself, or several that share a loop.
struct Task {
  struct Output {
    Slicer::Source source;
    /// The node that reduces along the loop to give it, or null.
    const Node* reduction;
  };

  bool is_loop() const { return !axes.empty(); }

  std::vector<const Node*> nodes;
  std::vector<LoopAxis> axes{};  ///< For each node of a loop.
  std::vector<Slicer::Source> inputs{};
  std::vector<Output> outputs{};
};

/// Puts each node that is too large to unroll into a loop over one of its dims, together with as much of the work
/// before and after it as can go along. The nodes in a loop may still be too large, and so need loops within it.
std::vector<Task> schedule(const Context& at, const Graph& graph);

/// The work of a loop for a slice of `size`.
Graph body_of(const Graph& graph, const Task& loop, int64_t size);

}  // namespace lamina::internal::codegen
