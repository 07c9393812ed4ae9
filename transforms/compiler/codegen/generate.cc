#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/generate.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <lamina/transforms/compiler/codegen/instruction_order.h>
#include <algorithm>
#include <string>
#include <utility>

namespace lamina::internal::codegen {
namespace {

/// Estimates of a routine's size and time, in the processor's simple instructions.
class Estimate {
 public:
  Estimate(const Routine& routine, int vector_bytes) : routine_(routine), vector_bytes_(vector_bytes) {
    time = time_of(0);
  }

  int64_t length = 0;
  double time = 0;

 private:
  double time_of(int block) {
    // A short loop waits for its last step, and a long one keeps its values in memory and outgrows the cache for code.
    constexpr double kLeastTime = 8;
    constexpr double kTripThroughMemory = 25;
    constexpr double kLongBlock = 2000;
    constexpr double kSlownessOfLongBlock = 1.5;
    double own = 0;
    double inner = 0;
    for (const Routine::Id id : routine_.blocks[block].instructions) {
      const Routine::Instruction& x = routine_.instructions[id];
      const int64_t size = size_of(x);
      length += size;
      own += static_cast<double>(size) * slowness_of(x);
      if (x.kind == Routine::kContents) inner += kTripThroughMemory;
      for (const int body : x.blocks) inner += runs_of(x) * time_of(body);
    }
    return std::max(own > kLongBlock ? own * kSlownessOfLongBlock : own, kLeastTime) + inner;
  }

  int64_t size_of(const Routine::Instruction& x) const {
    if (x.kind == Routine::kConstant || x.kind == Routine::kContents || x.kind == Routine::kVariable ||
        x.kind == Routine::kGet || x.kind == Routine::kSet)
      return 0;
    const bool is_in_memory = x.kind == Routine::kLoad || x.kind == Routine::kStore;
    if (is_in_memory && x.lanes > 1 && x.stride != 1) return 2 * x.lanes;
    return backend::ceil_div(x.lanes * static_cast<int64_t>(element_size(x.dtype)), vector_bytes_);
  }

  static double slowness_of(const Routine::Instruction& x) {
    constexpr double kOfDivision = 8;
    constexpr double kOfCall = 50;
    if (x.kind != Routine::kCompute) return 1;
    if (x.opcode.kind == Opcode::kBinary) return x.opcode.function == Binary::kDiv ? kOfDivision : 1;
    if (x.opcode.kind != Opcode::kUnary || Unary::kRows[x.opcode.function].domain != Domain::kFloats) return 1;
    return x.opcode.function == Unary::kSqrt ? kOfDivision : kOfCall;
  }

  static double runs_of(const Routine::Instruction& x) {
    if (x.kind == Routine::kFor) return static_cast<double>(x.number);
    return x.kind == Routine::kWhile ? kUsualSteps : x.kind == Routine::kIf ? 0.5 : 1;
  }

  const Routine& routine_;
  int vector_bytes_;
};

Routine build(const Graph& graph, Draft& draft, int64_t limit) {
  const Context at{&draft, limit};
  int arguments = 0;
  Arrays inputs;
  for (const ValueId input : graph.inputs)
    seal(at, inputs.emplace_back(argument_array(graph.types[input], arguments++)));
  Destinations destinations;
  for (const ValueId output : graph.outputs)
    destinations.emplace_back(argument_array(graph.types[output], arguments++));
  for (size_t i = 0; const Array& output : emit_graph(at, graph, std::move(inputs), destinations))
    copy(at, *destinations[i++], output);
  Routine routine = std::move(draft.code.routine());
  order_instructions(routine);
  routine.arguments = arguments;
  routine.shared_bytes = draft.shared_space.peak_bytes();
  routine.own_bytes = draft.own_space.peak_bytes();
  return routine;
}

void append_outline(const Routine& routine, int block, const std::string& indent, std::string& text) {
  const auto& [ids, title] = routine.blocks[block];
  const auto computes = [&](Routine::Id id) {
    const Routine::Kind kind = routine.instructions[id].kind;
    return kind == Routine::kCompute || kind == Routine::kMultiplyAdd;
  };
  absl::StrAppend(&text, indent, block == 0 ? "once" : title, ": ", std::ranges::count_if(ids, computes),
                  " operations\n");
  for (const Routine::Id id : ids) {
    for (const int inner : routine.instructions[id].blocks) append_outline(routine, inner, indent + "  ", text);
  }
}

}  // namespace

// Unrolling folds the zeros and ones of a Jacobian's basis away and keeps values in registers, while loops give vectors
// and short code. So this builds the routine with several limits, and keeps the one that should be fastest.
Routine generate(const Graph& graph, const Machine& machine) {
  constexpr int64_t kLeastLimit = 8;
  constexpr int64_t kGreatestLimit = 2048;
  constexpr int64_t kAffordableLength = 12'000;
  constexpr double kWorthwhileShare = 0.9;

  Draft first{machine, Builder(SIZE_MAX)};
  int64_t limit = machine.ignores_cost ? 2 : kLeastLimit;
  Routine best = build(graph, first, limit);
  if (machine.ignores_cost) return best;
  const Estimate plainest(best, machine.vector_bytes);
  const int64_t most_length = std::max(kAffordableLength, plainest.length * 5 / 4);
  double least_time = plainest.time;
  for (int64_t least_refused = first.least_refused; least_refused <= kGreatestLimit;) {
    while (limit < least_refused) limit *= 4;
    Draft draft{machine, Builder(4 * most_length)};
    try {
      Routine routine = build(graph, draft, limit);
      const Estimate estimate(routine, machine.vector_bytes);
      if (estimate.length <= most_length && estimate.time < kWorthwhileShare * least_time) {
        least_time = estimate.time;
        best = std::move(routine);
      }
    } catch (const TooManyInstructions&) {
      break;
    }
    least_refused = draft.least_refused;
  }
  return best;
}

std::string outline_of(const Routine& routine) {
  std::string text;
  append_outline(routine, 0, "", text);
  return text;
}

}  // namespace lamina::internal::codegen
