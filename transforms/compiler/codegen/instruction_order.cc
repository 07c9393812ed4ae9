#include <lamina/transforms/compiler/codegen/instruction_order.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace lamina::internal::codegen {
namespace {

using backend::Routine;

std::vector<bool> live_instructions(const std::vector<Routine::Instruction>& all) {
  std::vector<std::vector<Routine::Id>> sets(all.size());
  std::vector<Routine::Id> needed;
  for (Routine::Id id = 0; id < std::ssize(all); ++id) {
    const Routine::Instruction& x = all[id];
    if (x.kind == Routine::kSet) sets[x.operands[0]].push_back(id);
    if (x.kind == Routine::kStore || x.kind == Routine::kFailIf || !x.blocks.empty()) needed.push_back(id);
  }
  std::vector<bool> is_live(all.size());
  while (!needed.empty()) {
    const Routine::Id id = needed.back();
    needed.pop_back();
    if (id == Routine::kNone || is_live[id]) continue;
    is_live[id] = true;
    needed.insert(needed.end(), all[id].operands.begin(), all[id].operands.end());
    needed.insert(needed.end(), sets[id].begin(), sets[id].end());
  }
  return is_live;
}

class Ordering {
 public:
  explicit Ordering(Routine& routine)
      : routine_(routine), is_live_(live_instructions(routine.instructions)), waits_in_(is_live_.size(), kNowhere) {}

  void order(int block) {
    // A short block keeps its order, in which independent work lies side by side for the processor to overlap.
    constexpr size_t kShortest = 1200;
    const bool is_long = routine_.blocks[block].instructions.size() >= kShortest;
    for (const Routine::Id id : std::exchange(routine_.blocks[block].instructions, {})) {
      if (!is_live_[id]) continue;
      const Routine::Instruction& x = routine_.instructions[id];
      if (is_long && can_wait(x)) {
        waits_in_[id] = block;
        continue;
      }
      for (const Routine::Id operand : x.operands) place(operand);
      for (const int inner : x.blocks) order(inner);
      routine_.blocks[block].instructions.push_back(id);
    }
  }

 private:
  static constexpr int kNowhere = -1;

  /// The workspace is reused, so what is read from it must be read in time.
  static bool can_wait(const Routine::Instruction& x) {
    if (x.kind != Routine::kLoad) return x.kind < Routine::kContents;
    return x.memory == Routine::kConstants || (x.memory >= 0 && x.operands[1] != Routine::kNone);
  }

  bool is_waiting(Routine::Id id) const { return id != Routine::kNone && waits_in_[id] != kNowhere; }

  void place(Routine::Id root) {
    if (!is_waiting(root)) return;
    for (std::vector<Routine::Id> stack = {root}; !stack.empty();) {
      const Routine::Id id = stack.back();
      const auto& operands = routine_.instructions[id].operands;
      if (const auto* next = std::ranges::find_if(operands, [&](Routine::Id x) { return is_waiting(x); });
          next != operands.end()) {
        stack.push_back(*next);
      } else {
        routine_.blocks[std::exchange(waits_in_[id], kNowhere)].instructions.push_back(id);
        stack.pop_back();
      }
    }
  }

  Routine& routine_;
  std::vector<bool> is_live_;
  std::vector<int> waits_in_;  // The block of each instruction that has been put off.
};

}  // namespace

void order_instructions(Routine& routine) { Ordering(routine).order(0); }

}  // namespace lamina::internal::codegen
