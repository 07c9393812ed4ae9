#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/backend/routine.h>

#include <exception>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

namespace lamina::internal::codegen {

using backend::Opcode;
using backend::Routine;

class Builder;

/// A scalar or a vector in the routine that is being built. Arithmetic on symbols (see formulas.h) adds to that.
struct Symbol {
  bool exists() const { return code != nullptr; }
  DType dtype() const;
  int lanes() const;
  /// Its value, if it is a constant.
  std::optional<double> known() const;
  /// A constant of the same dtype.
  Symbol like(double number) const;

  Builder* code = nullptr;
  Routine::Id id = Routine::kNone;
};

using Symbols = std::vector<Symbol>;

/// Lane i is the element `offset` + `shift` + i `lane_stride` of a memory.
struct Address {
  int memory;
  DType dtype;
  int64_t offset = 0;
  Symbol shift{};
  int lanes = 1;
  int64_t lane_stride = 0;
};

/// Thrown by a builder that has passed its limit.
struct TooManyInstructions : std::exception {};

/// Builds a routine. It folds constants, never computes one thing twice, and puts each computation outside as many
/// loops as it can.
class Builder {
 public:
  using Instruction = Routine::Instruction;

  explicit Builder(size_t most_instructions);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  Routine& routine() { return routine_; }
  const Instruction& instruction(Symbol x) const { return routine_.instructions[x.id]; }

  /// While this is set, zero times anything is zero, and adding zero changes nothing, not even a sign.
  bool drops_zeros = false;

  Symbol constant(const std::byte* element, DType dtype);
  Symbol number(double value, DType dtype);
  Symbol integer(int64_t value);
  Symbol lane_numbers(int lanes);

  /// Scalars among the operands of these two stand for every lane.
  Symbol compute(Opcode opcode, DType result, SmallVector<Symbol, 4> operands);
  Symbol multiply_add(Symbol a, Symbol b, Symbol c);

  Symbol some_lanes(Symbol x, int first, int count);
  Symbol lane(Symbol x, Symbol number);
  Symbol any_lane(Symbol x);
  Symbol first_true_lane(Symbol x);

  /// Marks the place from which some memory no longer changes.
  Symbol contents();
  /// Without `contents`, it is read here and each time.
  Symbol load(const Address& from, Symbol contents);
  /// One value, or two or four that lie side by side in each lane.
  void store(const Address& to, std::span<const Symbol> values);

  Symbol variable(DType dtype, int lanes);
  Symbol get(Symbol variable);
  void set(Symbol variable, Symbol value);

  struct Range {
    Symbol begin;
    Symbol end;
    int64_t usual_count;
    int64_t step = 1;
  };

  void repeat(const Range& range, const std::string& title, absl::FunctionRef<void(Symbol)> body);
  void in_parts(int64_t parts, absl::FunctionRef<void(Symbol)> body);
  void repeat_while(Symbol variable, absl::FunctionRef<void()> body);
  void branch(Symbol condition, absl::FunctionRef<void(bool)> body);
  /// Ends the routine if any lane of `condition` holds.
  void fail_if(Symbol condition, const std::string& message);

 private:
  /// The hash and the equality of computations.
  struct SameComputation {
    size_t operator()(Routine::Id id) const;
    bool operator()(Routine::Id a, Routine::Id b) const;

    const std::vector<Instruction>* instructions;
  };

  struct OpenBlock {
    int block;
    int outermost;  ///< The least depth that a computation here can move to, since none leaves its branch.
  };

  struct Place {
    int depth;
    int block;
  };

  Symbol in_lanes(Symbol x, int lanes);
  Symbol add(Instruction instruction, int depth);
  Symbol add_here(Instruction instruction);
  Symbol add_pure(Instruction instruction);
  void add_with_blocks(Instruction instruction, int blocks, const std::string& title,
                       absl::FunctionRef<void(Symbol, int)> body);

  Routine routine_;
  size_t most_instructions_;
  std::vector<Place> places_;
  std::vector<OpenBlock> open_;
  std::unordered_set<Routine::Id, SameComputation, SameComputation> computed_;
};

}  // namespace lamina::internal::codegen
