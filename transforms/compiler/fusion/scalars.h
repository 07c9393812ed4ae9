#pragma once

#include <lamina/tensor/backend/scalar_program.h>

#include <unordered_map>
#include <vector>

namespace lamina::internal {

/// Expressions in the components of a scalar program's inputs. Equal ones are shared, and constants are folded.
class Scalars {
 public:
  using Id = int64_t;

  /// While this is set, a product with a constant zero is zero, whatever its sign would be, and the program watches
  /// that the other factor is finite.
  void set_drops_zeros(bool drops_zeros) { drops_zeros_ = drops_zeros; }

  Id constant(const std::byte* element, DType dtype);
  Id zero(DType dtype);
  Id load(int input, int64_t component, DType dtype, bool is_broadcast);

  Id unary(Unary::Function function, Id x);
  Id binary(Binary::Function function, Id a, Id b);
  Id where(Id condition, Id a, Id b);
  Id cast(Id x, DType dtype);
  /// a b + c d, or a b - c d.
  Id product_pair(Id a, Id b, Id c, Id d, bool subtract = false);

  void store(Id value, int output, int64_t component) { stores_.push_back({value, output, component}); }

  /// Writes the instructions that compute all that is stored, and gives them registers.
  void write_instructions(backend::ScalarProgram& program) const;

 private:
  using Instruction = backend::ScalarProgram::Instruction;

  struct Store {
    Id value;
    int output;
    int64_t component;
  };

  /// The hash and the equality of expressions.
  struct SameExpression {
    size_t operator()(const Instruction& x) const;
    bool operator()(const Instruction& x, const Instruction& y) const;
  };

  Id intern(const Instruction& instruction);
  Id compute(backend::Opcode opcode, DType dtype, const SmallVector<int, 4>& operands);
  Id watch(Id x);
  std::optional<Id> without_zero_or_one(Binary::Function function, Id a, Id b);
  std::optional<double> value_of(Id x) const;
  DType dtype_of(Id x) const { return expressions_[x].dtype; }
  bool is_zero(Id x) const { return drops_zeros_ && value_of(x) == 0; }

  bool drops_zeros_ = false;
  /// Instructions whose operands are ids rather than registers.
  std::vector<Instruction> expressions_;
  std::vector<bool> watched_;
  std::unordered_map<Instruction, Id, SameExpression, SameExpression> ids_;
  std::vector<Store> stores_;
};

}  // namespace lamina::internal
