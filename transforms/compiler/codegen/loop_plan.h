#pragma once

#include <lamina/transforms/compiler/codegen/array.h>
#include <lamina/transforms/compiler/codegen/schedule.h>

namespace lamina::internal::codegen {

/// How a loop goes through its axis, a block at a time. The last block reaches back into the one before, so that all
/// are whole.
struct LoopPlan {
  int64_t block_size() const { return lanes * tile; }

  /// A block is either a vector of slices, or a tile of them that is unrolled.
  int lanes = 1;
  int64_t tile = 1;
  /// How many threads share the blocks.
  int64_t parts = 1;
};

/// `one` is the loop's body for one slice.
LoopPlan plan_loop(const Context& at, const Task& loop, const Graph& one, const Arrays& inputs,
                   const Destinations& destinations);

}  // namespace lamina::internal::codegen
