#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/native/functions.h>

#include <algorithm>
#include <vector>

namespace lamina::internal::backend {
namespace {

constexpr int64_t kLongestFunction = 4000;
constexpr int64_t kLongestStretch = 1500;
constexpr int64_t kCacheLine = 64;

int64_t rounded_up(int64_t bytes, int64_t unit) { return ceil_div(bytes, unit) * unit; }

class Cutter {
 public:
  Cutter(const Routine& routine, Functions& functions)
      : routine_(routine),
        functions_(functions),
        lengths_(routine.instructions.size()),
        is_cut_(routine.blocks.size()) {}

  /// What remains of a block once it has been cut, if it must be.
  int64_t measure(int block) {
    int64_t total = 0;
    for (const Routine::Id id : routine_.blocks[block].instructions) {
      const Routine::Instruction& x = routine_.instructions[id];
      const bool is_by_lane = (x.kind == Routine::kLoad || x.kind == Routine::kStore) && x.stride != 1;
      lengths_[id] = is_by_lane ? x.lanes : 1;
      for (const int inner : x.blocks) lengths_[id] += measure(inner);
      if (x.kind == Routine::kParts) lengths_[id] = 1;
      total += lengths_[id];
    }
    is_cut_[block] = total > kLongestFunction;
    return is_cut_[block] ? total / kLongestStretch : total;
  }

  void assign(int block, int function, bool is_in_part) {
    int64_t length = kLongestStretch;
    for (const Routine::Id id : routine_.blocks[block].instructions) {
      const Routine::Instruction& x = routine_.instructions[id];
      if (is_cut_[block] && length + lengths_[id] > kLongestStretch) {
        function = count_++;
        length = 0;
      }
      length += lengths_[id];
      functions_.homes[id] = function;
      functions_.slots[id].memory = is_in_part ? Routine::kOwnSpace : Routine::kSharedSpace;
      for (const Routine::Id operand : x.operands) {
        if (operand != Routine::kNone && functions_.homes[operand] != function) give_slot(operand);
      }
      if (x.kind == Routine::kParts) {
        functions_.parts = std::max(functions_.parts, x.number);
        assign(x.blocks[0], functions_.homes_of_parts[x.blocks[0]] = count_++, /*is_in_part=*/true);
      } else {
        for (const int inner : x.blocks) assign(inner, function, is_in_part);
      }
    }
  }

 private:
  void give_slot(Routine::Id id) {
    const Routine::Instruction& x = routine_.instructions[id];
    const bool is_known_everywhere = x.kind == Routine::kConstant || x.kind == Routine::kLaneNumbers ||
                                     x.kind == Routine::kContents || x.kind == Routine::kParts;
    if (is_known_everywhere || functions_.has_slot(id)) return;
    Functions::Slot& slot = functions_.slots[id];
    int64_t& end = slot.memory == Routine::kOwnSpace ? functions_.own_bytes : functions_.shared_bytes;
    const auto bytes = static_cast<int64_t>(x.lanes * element_size(x.dtype));
    slot.offset = rounded_up(end, std::min(bytes, kCacheLine));
    end = slot.offset + bytes;
  }

  const Routine& routine_;
  Functions& functions_;
  std::vector<int64_t> lengths_;
  std::vector<bool> is_cut_;
  int count_ = 1;
};

}  // namespace

Functions::Functions(const Routine& routine)
    : homes(routine.instructions.size()),
      slots(routine.instructions.size()),
      shared_bytes(routine.shared_bytes),
      own_bytes(routine.own_bytes) {
  Cutter cutter(routine, *this);
  cutter.measure(0);
  cutter.assign(0, 0, /*is_in_part=*/false);
  shared_bytes = rounded_up(shared_bytes, kCacheLine);
  own_bytes = rounded_up(own_bytes, kCacheLine);
}

}  // namespace lamina::internal::backend
