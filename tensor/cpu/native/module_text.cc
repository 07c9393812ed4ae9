#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/cpu/native/function_text.h>
#include <lamina/tensor/cpu/native/functions.h>
#include <lamina/tensor/cpu/native/module_text.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace lamina::internal::backend {
namespace {

using absl::StrCat;

struct Module {
  const Routine& routine;
  Functions functions;
  ModuleState state;
  std::string text{};
};

/// Writes one function of a routine, and those that it calls.
class FunctionWriter {
 public:
  using Id = Routine::Id;
  using Instruction = Routine::Instruction;

  /// Gives its name.
  static std::string write(Module& module, int number, std::span<const Id> instructions) {
    FunctionWriter writer(module, number);
    writer.write_all(instructions);
    std::string name = StrCat("@routine.", number);
    absl::StrAppend(&module.text, "define internal i32 ", name, "(ptr %frame, i64 %part) #0 {\n", writer.out_.text(),
                    " ret i32 0\n}\n");
    return name;
  }

 private:
  FunctionWriter(Module& module, int number)
      : module_(module), functions_(module.functions), number_(number), out_(module.state) {}

  const Instruction& at(Id id) const { return module_.routine.instructions[id]; }
  std::span<const Id> block(const Instruction& x, int i = 0) const {
    return module_.routine.blocks[x.blocks[i]].instructions;
  }

  void write_all(std::span<const Id> ids) {
    while (!ids.empty()) {
      const int home = functions_.homes[ids[0]];
      const auto count = std::ranges::find_if(ids, [&](Id id) { return functions_.homes[id] != home; }) - ids.begin();
      if (home == number_) {
        for (const Id id : ids.first(count)) {
          write_one(id);
          out_.end_instruction();
        }
      } else {
        pass_on(out_.value("call i32 ", write(module_, home, ids.first(count)), "(ptr %frame, i64 %part)"));
      }
      ids = ids.subspan(count);
    }
  }

  void write_one(Id id) {
    const Instruction& x = at(id);
    switch (x.kind) {
      case Routine::kConstant:
      case Routine::kLaneNumbers:
      case Routine::kContents: return;
      case Routine::kVariable:
        variables_[id] = functions_.has_slot(id) ? slot_of(id) : out_.at_start("alloca " + type_text(x.dtype, x.lanes));
        return;
      case Routine::kSet: return set(x.operands[0], use(x.operands[1]));
      case Routine::kStore: return write_store(x);
      case Routine::kFor: return write_for(id);
      case Routine::kParts: return write_parts(x);
      case Routine::kWhile: return write_while(x);
      case Routine::kIf: return write_if(x);
      case Routine::kFailIf: return return_if(use(x.operands[0]).name, StrCat(x.number));
      default: return define(id, value_of(x));
    }
  }

  Operand value_of(const Instruction& x) {
    if (x.kind == Routine::kLoad) return write_load(x);
    if (x.kind == Routine::kGet) return get(x.operands[0]);
    std::vector<Operand> operands;
    for (const Id operand : x.operands) operands.push_back(use(operand));
    const Operand& first = operands[0];
    switch (x.kind) {
      case Routine::kMultiplyAdd: return out_.call("llvm.fmuladd." + first.suffix(), x.dtype, x.lanes, operands);
      case Routine::kSplat: return out_.splat(first, x.lanes);
      case Routine::kLanes: return out_.lanes_of(first, static_cast<int>(x.number), x.lanes);
      case Routine::kLane: return out_.lane(first, operands[1].name);
      case Routine::kAnyLane: return {out_.value("icmp ne i64 ", mask_of(first), ", 0"), kBool};
      case Routine::kFirstLane: {
        const std::array<Operand, 2> mask = {{{mask_of(first), kInt64}, constant_operand(0, kBool)}};
        return {out_.value("and ", out_.call("llvm.cttz.i64", kInt64, 1, mask).typed(), ", ", first.lanes - 1), kInt64};
      }
      default: return out_.compute(x.opcode, x.dtype, operands);
    }
  }

  /// A bit for each lane.
  std::string mask_of(const Operand& x) {
    const std::string bits = out_.value("bitcast ", x.typed(), " to i", x.lanes);
    return x.lanes == 64 ? bits : out_.value("zext i", x.lanes, " ", bits, " to i64");
  }

  void define(Id id, Operand value) {
    if (functions_.has_slot(id)) out_.store(slot_of(id), value);
    values_[id] = std::move(value);
  }

  Operand use(Id id) {
    const Instruction& x = at(id);
    if (x.kind == Routine::kConstant) return constant_operand(x.number, x.dtype, x.lanes);
    if (x.kind == Routine::kParts) return {"%part", kInt64};
    if (x.kind == Routine::kLaneNumbers) {
      std::vector<int> numbers(x.lanes);
      std::iota(numbers.begin(), numbers.end(), 0);
      return {StrCat("<i64 ", absl::StrJoin(numbers, ", i64 "), ">"), kInt64, x.lanes};
    }
    return functions_.homes[id] == number_ ? values_.at(id) : out_.load(slot_of(id), x.dtype, x.lanes);
  }

  // A variable on the stack keeps its own type, so that LLVM moves it into registers.
  Operand get(Id variable) {
    const Instruction& x = at(variable);
    if (functions_.has_slot(variable)) return out_.load(slot_of(variable), x.dtype, x.lanes);
    return {out_.value("load ", type_text(x.dtype, x.lanes), ", ptr ", variables_.at(variable)), x.dtype, x.lanes};
  }

  void set(Id variable, const Operand& value) {
    if (functions_.has_slot(variable)) return out_.store(slot_of(variable), value);
    out_.line("store ", value.typed(), ", ptr ", variables_.at(variable));
  }

  std::string field(size_t offset) {
    return out_.at_start("load ptr, ptr " + out_.at_start(StrCat("getelementptr i8, ptr %frame, i64 ", offset)));
  }

  std::string start_of(int memory) {
    if (const auto known = starts_.find(memory); known != starts_.end()) return known->second;
    std::string start;
    if (memory == Routine::kConstants) {
      start = field(offsetof(Frame, constants));
    } else if (memory == Routine::kSharedSpace) {
      start = field(offsetof(Frame, workspace));
    } else if (memory == Routine::kOwnSpace) {
      const std::string all = out_.at_start(
          StrCat("getelementptr i8, ptr ", start_of(Routine::kSharedSpace), ", i64 ", functions_.shared_bytes));
      start = out_.at_start(StrCat("getelementptr [", functions_.own_bytes, " x i8], ptr ", all, ", i64 %part"));
    } else {
      start =
          out_.at_start("load ptr, ptr " + out_.at_start(StrCat("getelementptr ptr, ptr ",
                                                                field(offsetof(Frame, arguments)), ", i64 ", memory)));
    }
    return starts_[memory] = start;
  }

  std::string slot_of(Id id) {
    return advanced(start_of(functions_.slots[id].memory), kUInt8, StrCat(functions_.slots[id].offset));
  }

  std::string advanced(const std::string& pointer, DType dtype, const std::string& elements) {
    if (elements == "0") return pointer;
    return out_.value("getelementptr i", 8 * element_size(dtype), ", ptr ", pointer, ", i64 ", elements);
  }

  bool has_adjacent_lanes(const Instruction& x) const {
    return x.lanes == 1 || (x.stride == 1 && (x.operands[0] == Routine::kNone || at(x.operands[0]).lanes == 1));
  }

  std::string address_of(const Instruction& x, int lane) {
    std::string start = start_of(x.memory);
    if (const Id shift = x.operands[0]; shift != Routine::kNone) {
      std::string& shifted = shifted_[{x.memory, shift, x.dtype, at(shift).lanes == 1 ? 0 : lane}];
      if (shifted.empty()) shifted = advanced(start, x.dtype, out_.lane(use(shift), StrCat(lane)).name);
      start = shifted;
    }
    return advanced(start, x.dtype, StrCat(x.number + lane * x.stride));
  }

  Operand write_load(const Instruction& x) {
    if (has_adjacent_lanes(x)) return out_.load(address_of(x, 0), x.dtype, x.lanes);
    Operand all{"poison", x.dtype, x.lanes};
    for (int lane = 0; lane < x.lanes; ++lane)
      all = out_.with_lane(all, out_.load(address_of(x, lane), x.dtype, 1), lane);
    return all;
  }

  /// Of one value, or of two or four that each lane writes as one short vector.
  void write_store(const Instruction& x) {
    std::vector<Operand> values;
    for (const Id value : std::span(x.operands).subspan(1)) values.push_back(use(value));
    const auto count = static_cast<int>(values.size());
    if (count == 1 && has_adjacent_lanes(x)) return out_.store(address_of(x, 0), values[0]);
    for (int first = 0; first < x.lanes; first += count) {
      std::vector<Operand> square = values;
      for (Operand& row : square) row = out_.lanes_of(row, first, count);
      for (int lane = first; const Operand& column : transposed(std::move(square)))
        out_.store(address_of(x, lane++), column);
    }
  }

  /// Each round interleaves the rows that lie half the square apart.
  std::vector<Operand> transposed(std::vector<Operand> rows) {
    const auto size = static_cast<int>(rows.size());
    for (int round = 1; round < size; round *= 2) {
      std::vector<Operand> next;
      for (int row = 0; row < size; ++row) {
        std::vector<int> picks(size);
        for (int i = 0; i < size; ++i) picks[i] = row % 2 * size / 2 + i / 2 + i % 2 * size;
        next.push_back(out_.shuffle(rows[row / 2], rows[row / 2 + size / 2], picks));
      }
      rows = std::move(next);
    }
    return rows;
  }

  void enter(const std::string& label) {
    out_.label(label);
    shifted_.clear();
  }

  void go_on_to(const std::string& label) {
    out_.line("br label %", label);
    enter(label);
  }

  void branch(const std::string& condition, const std::string& if_true, const std::string& if_false) {
    out_.line("br i1 ", condition, ", label %", if_true, ", label %", if_false);
  }

  void write_for(Id id) {
    const Instruction& x = at(id);
    const std::string name = out_.fresh("for");
    const std::string begin = use(x.operands[0]).name;
    const std::string end = use(x.operands[1]).name;
    branch(out_.value("icmp slt i64 ", begin, ", ", end), name + ".first", name + ".end");
    enter(name + ".first");
    go_on_to(name);
    const std::string counter =
        out_.value("phi i64 [", begin, ", %", name, ".first], [%", name, ".next, %", name, ".test]");
    define(id, {counter, kInt64});
    write_all(block(x));
    go_on_to(name + ".test");
    out_.line("%", name, ".next = add nsw i64 ", counter, ", ", x.stride);
    branch(out_.value("icmp slt i64 %", name, ".next, ", end), name, name + ".end");
    enter(name + ".end");
  }

  void write_while(const Instruction& x) {
    const std::string name = out_.fresh("while");
    branch(get(x.operands[0]).name, name, name + ".end");
    enter(name);
    write_all(block(x));
    branch(get(x.operands[0]).name, name, name + ".end");
    enter(name + ".end");
  }

  void write_if(const Instruction& x) {
    const std::string name = out_.fresh("if");
    branch(use(x.operands[0]).name, name + ".0", name + ".1");
    for (const int side : {0, 1}) {
      enter(StrCat(name, ".", side));
      write_all(block(x, side));
      out_.line("br label %", name, ".end");
    }
    enter(name + ".end");
  }

  void write_parts(const Instruction& x) {
    const std::string function = write(module_, functions_.homes_of_parts.at(x.blocks[0]), block(x));
    pass_on(out_.value("call i32 ", field(offsetof(Frame, run_parts)), "(ptr ", function, ", ptr %frame, i64 ",
                       x.number, ")"));
  }

  void return_if(const std::string& condition, const std::string& status) {
    const std::string name = out_.fresh("check");
    branch(condition, name + ".failed", name);
    out_.label(name + ".failed");
    out_.line("ret i32 ", status);
    out_.label(name);
  }

  void pass_on(const std::string& status) { return_if(out_.value("icmp ne i32 ", status, ", 0"), status); }

  Module& module_;
  const Functions& functions_;
  int number_;
  FunctionText out_;
  std::unordered_map<Id, Operand> values_;
  std::unordered_map<Id, std::string> variables_;
  std::map<int, std::string> starts_;
  std::map<std::tuple<int, Id, DType, int>, std::string> shifted_;  // By memory, shift, dtype and lane.
};

}  // namespace

ModuleText module_text(const Routine& routine, int vector_bytes, bool stands_alone) {
  Module module{routine, Functions(routine), {vector_bytes, stands_alone}};
  FunctionWriter::write(module, 0, routine.blocks[0].instructions);
  // Tuning for a model adds a second scheduler, which doubles the time to compile and gains nothing.
  const int bits = 8 * vector_bytes;
  // LLVM would spill vectors to an unaligned stack, and one that straddles two pages doubles the time of its loop.
  const bool has_vectors = std::ranges::any_of(routine.instructions, [](const auto& x) { return x.lanes > 1; });
  absl::StrAppend(&module.text, absl::StrJoin(module.state.declarations, ""), "attributes #0 = { nounwind ",
                  has_vectors ? "alignstack=64 " : "",
                  R"("tune-cpu"="generic" "probe-stack"="inline-asm" "min-legal-vector-width"=")", bits,
                  R"(" "prefer-vector-width"=")", bits, "\" }\n");
  return {std::move(module.text), module.functions.workspace_bytes()};
}

}  // namespace lamina::internal::backend
