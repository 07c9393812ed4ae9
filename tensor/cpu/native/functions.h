#pragma once

#include <lamina/tensor/backend/routine.h>

#include <map>
#include <vector>

namespace lamina::internal::backend {

/// How a routine is cut into functions: one for the block of each `kParts`, and one for each stretch of a long block,
/// since the time to compile a function grows faster than its length.
struct Functions {
  explicit Functions(const Routine& routine);

  /// A place in the workspace, for a value or variable that other functions use.
  struct Slot {
    Routine::Memory memory = Routine::kSharedSpace;
    int64_t offset = -1;
  };

  bool has_slot(Routine::Id id) const { return slots[id].offset >= 0; }
  int64_t workspace_bytes() const { return shared_bytes + parts * own_bytes; }

  std::vector<int> homes;             ///< The function of each instruction. The whole routine is function 0.
  std::map<int, int> homes_of_parts;  ///< The function for the block of each `kParts`.
  std::vector<Slot> slots;
  int64_t shared_bytes;
  int64_t own_bytes;
  int64_t parts = 0;
};

}  // namespace lamina::internal::backend
