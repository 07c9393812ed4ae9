#include <lamina/tensor/core/half.h>
#include <lamina/transforms/compiler/codegen/builder.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

namespace lamina::internal::codegen {

using Id = Routine::Id;

DType Symbol::dtype() const { return code->instruction(*this).dtype; }
int Symbol::lanes() const { return code->instruction(*this).lanes; }
Symbol Symbol::like(double number) const { return code->number(number, dtype()); }

std::optional<double> Symbol::known() const {
  const Routine::Instruction& x = code->instruction(*this);
  if (x.kind != Routine::kConstant) return std::nullopt;
  return with_stored_type(x.dtype, [&]<class T> {
    T value;
    std::memcpy(&value, &x.number, sizeof(T));
    return static_cast<double>(value);
  });
}

size_t Builder::SameComputation::operator()(Id id) const {
  constexpr uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  const Instruction& x = (*instructions)[id];
  uint64_t hash = x.kind;
  const auto mix = [&](int64_t part) { hash = (std::rotl(hash, 23) ^ static_cast<uint64_t>(part)) * kOddFactor; };
  for (const int64_t part : {int64_t{x.opcode.function}, int64_t{x.memory}, x.number}) mix(part);
  for (const Id operand : x.operands) mix(operand);
  return hash ^ (hash >> 32);
}

bool Builder::SameComputation::operator()(Id a, Id b) const {
  const auto fields = [](const Instruction& x) {
    return std::tie(x.kind, x.dtype, x.lanes, x.opcode, x.memory, x.number, x.stride);
  };
  const Instruction& x = (*instructions)[a];
  const Instruction& y = (*instructions)[b];
  return fields(x) == fields(y) && std::ranges::equal(x.operands, y.operands);
}

Builder::Builder(size_t most_instructions)
    : most_instructions_(most_instructions),
      open_{{0, 0}},
      computed_(0, SameComputation{&routine_.instructions}, SameComputation{&routine_.instructions}) {
  routine_.blocks.emplace_back();
}

Symbol Builder::add(Instruction instruction, int depth) {
  if (routine_.instructions.size() >= most_instructions_) throw TooManyInstructions();
  routine_.instructions.push_back(std::move(instruction));
  places_.push_back({depth, open_[depth].block});
  return {this, static_cast<Id>(places_.size() - 1)};
}

Symbol Builder::add_here(Instruction instruction) {
  const Symbol x = add(std::move(instruction), static_cast<int>(open_.size()) - 1);
  routine_.blocks[open_.back().block].instructions.push_back(x.id);
  return x;
}

Symbol Builder::add_pure(Instruction instruction) {
  int depth = instruction.operands.empty() ? 0 : open_.back().outermost;
  for (const Id operand : instruction.operands) {
    if (operand != Routine::kNone) depth = std::max(depth, places_[operand].depth);
  }
  const Symbol x = add(std::move(instruction), depth);
  if (const auto [earlier, is_new] = computed_.insert(x.id); !is_new) {
    const Place place = places_[*earlier];
    if (place.depth < std::ssize(open_) && open_[place.depth].block == place.block) {
      routine_.instructions.pop_back();
      places_.pop_back();
      return {this, *earlier};
    }
    computed_.erase(earlier);
    computed_.insert(x.id);
  }
  routine_.blocks[open_[depth].block].instructions.push_back(x.id);
  return x;
}

void Builder::add_with_blocks(Instruction instruction, int blocks, const std::string& title,
                              absl::FunctionRef<void(Symbol, int)> body) {
  const bool is_branch = instruction.kind == Routine::kIf;
  const int depth = static_cast<int>(open_.size());
  const Symbol x = add(std::move(instruction), depth - 1);
  for (int i = 0; i < blocks; ++i) {
    const auto block = static_cast<int>(routine_.blocks.size());
    routine_.blocks.push_back({.title = i == 0 ? title : "else"});
    routine_.instructions[x.id].blocks.push_back(block);
    open_.push_back({block, is_branch ? depth : open_.back().outermost});
    places_[x.id] = {depth, block};
    body(x, i);
    open_.pop_back();
  }
  // It goes after whatever its blocks have moved out.
  routine_.blocks[open_.back().block].instructions.push_back(x.id);
}

Symbol Builder::constant(const std::byte* element, DType dtype) {
  Instruction instruction{.kind = Routine::kConstant, .dtype = dtype};
  std::memcpy(&instruction.number, element, element_size(dtype));
  return add_pure(std::move(instruction));
}

Symbol Builder::number(double value, DType dtype) {
  return with_stored_type(dtype, [&]<class T> {
    const auto element = static_cast<T>(static_cast<NumberFor<T>>(value));
    return constant(reinterpret_cast<const std::byte*>(&element), dtype);
  });
}

Symbol Builder::integer(int64_t value) { return constant(reinterpret_cast<const std::byte*>(&value), kInt64); }

Symbol Builder::lane_numbers(int lanes) {
  return add_pure({.kind = Routine::kLaneNumbers, .dtype = kInt64, .lanes = static_cast<int16_t>(lanes)});
}

Symbol Builder::in_lanes(Symbol x, int lanes) {
  if (x.lanes() == lanes) return x;
  if (lanes == 1) return lane(x, integer(0));
  Instruction wide =
      x.known() ? instruction(x) : Instruction{.kind = Routine::kSplat, .dtype = x.dtype(), .operands = x.id};
  wide.lanes = static_cast<int16_t>(lanes);
  return add_pure(std::move(wide));
}

Symbol Builder::compute(Opcode opcode, DType result, SmallVector<Symbol, 4> operands) {
  if (std::ranges::all_of(operands, [](Symbol x) { return x.known().has_value(); })) {
    SmallVector<uint64_t, 4> words;
    for (const Symbol x : operands) words.push_back(static_cast<uint64_t>(instruction(x).number));
    const uint64_t word = backend::evaluate(opcode, words);
    return constant(reinterpret_cast<const std::byte*>(&word), result);
  }
  const int lanes = std::ranges::max(operands, {}, &Symbol::lanes).lanes();
  Instruction x{.kind = Routine::kCompute, .dtype = result, .lanes = static_cast<int16_t>(lanes), .opcode = opcode};
  for (const Symbol operand : operands) x.operands.push_back(in_lanes(operand, lanes).id);
  return add_pure(std::move(x));
}

Symbol Builder::multiply_add(Symbol a, Symbol b, Symbol c) {
  const int lanes = std::max({a.lanes(), b.lanes(), c.lanes()});
  Instruction x{.kind = Routine::kMultiplyAdd, .dtype = a.dtype(), .lanes = static_cast<int16_t>(lanes)};
  for (const Symbol operand : {a, b, c}) x.operands.push_back(in_lanes(operand, lanes).id);
  return add_pure(std::move(x));
}

Symbol Builder::some_lanes(Symbol x, int first, int count) {
  return add_pure({.kind = Routine::kLanes,
                   .dtype = x.dtype(),
                   .lanes = static_cast<int16_t>(count),
                   .operands = x.id,
                   .number = first});
}

Symbol Builder::lane(Symbol x, Symbol number) {
  if (x.lanes() == 1) return x;
  return add_pure({.kind = Routine::kLane, .dtype = x.dtype(), .operands = {x.id, number.id}});
}

Symbol Builder::any_lane(Symbol x) {
  return x.lanes() == 1 ? x : add_pure({.kind = Routine::kAnyLane, .operands = x.id});
}

Symbol Builder::first_true_lane(Symbol x) {
  return x.lanes() == 1 ? integer(0) : add_pure({.kind = Routine::kFirstLane, .dtype = kInt64, .operands = x.id});
}

Symbol Builder::contents() { return add_here({.kind = Routine::kContents}); }

Symbol Builder::load(const Address& from, Symbol contents) {
  Instruction x{.kind = Routine::kLoad,
                .dtype = from.dtype,
                .lanes = static_cast<int16_t>(std::max(from.lanes, from.shift.exists() ? from.shift.lanes() : 1)),
                .memory = from.memory,
                .operands = {from.shift.id, contents.id},
                .number = from.offset,
                .stride = from.lane_stride};
  const bool is_fixed = contents.exists() || from.memory == Routine::kConstants;
  return is_fixed ? add_pure(std::move(x)) : add_here(std::move(x));
}

void Builder::store(const Address& to, std::span<const Symbol> values) {
  Instruction x{.kind = Routine::kStore,
                .dtype = to.dtype,
                .lanes = static_cast<int16_t>(to.lanes),
                .memory = to.memory,
                .operands = to.shift.id,
                .number = to.offset,
                .stride = to.lane_stride};
  for (const Symbol value : values) x.operands.push_back(in_lanes(value, to.lanes).id);
  add_here(std::move(x));
}

Symbol Builder::variable(DType dtype, int lanes) {
  return add_here({.kind = Routine::kVariable, .dtype = dtype, .lanes = static_cast<int16_t>(lanes)});
}

Symbol Builder::get(Symbol variable) {
  return add_here({.kind = Routine::kGet,
                   .dtype = variable.dtype(),
                   .lanes = static_cast<int16_t>(variable.lanes()),
                   .operands = variable.id});
}

void Builder::set(Symbol variable, Symbol value) {
  add_here({.kind = Routine::kSet, .operands = {variable.id, in_lanes(value, variable.lanes()).id}});
}

void Builder::repeat(const Range& range, const std::string& title, absl::FunctionRef<void(Symbol)> body) {
  if (range.begin.known() && range.end.known()) {
    const int64_t length = instruction(range.end).number - instruction(range.begin).number;
    if (length <= 0) return;
    if (length <= range.step) return body(range.begin);
  }
  const Instruction loop{.kind = Routine::kFor,
                         .dtype = kInt64,
                         .operands = {range.begin.id, range.end.id},
                         .number = range.usual_count,
                         .stride = range.step};
  add_with_blocks(loop, 1, title, [&](Symbol counter, int /*block*/) { body(counter); });
}

void Builder::in_parts(int64_t parts, absl::FunctionRef<void(Symbol)> body) {
  add_with_blocks({.kind = Routine::kParts, .dtype = kInt64, .number = parts}, 1,
                  "on " + std::to_string(parts) + " threads", [&](Symbol part, int /*block*/) { body(part); });
}

void Builder::repeat_while(Symbol variable, absl::FunctionRef<void()> body) {
  add_with_blocks({.kind = Routine::kWhile, .operands = variable.id}, 1, "while",
                  [&](Symbol /*loop*/, int /*block*/) { body(); });
}

void Builder::branch(Symbol condition, absl::FunctionRef<void(bool)> body) {
  if (condition.known()) return body(condition.known() != 0);
  add_with_blocks({.kind = Routine::kIf, .operands = condition.id}, 2, "if",
                  [&](Symbol /*branch*/, int block) { body(block == 0); });
}

void Builder::fail_if(Symbol condition, const std::string& message) {
  if (condition.known() == 0) return;
  std::vector<std::string>& failures = routine_.failures;
  const int64_t index = std::ranges::find(failures, message) - failures.begin();
  if (index == std::ssize(failures)) failures.push_back(message);
  add_here({.kind = Routine::kFailIf, .operands = any_lane(condition).id, .number = index + 1});
}

}  // namespace lamina::internal::codegen
