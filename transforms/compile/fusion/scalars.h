#pragma once

#include <lamina/tensor/cpu/tile_program.h>

#include <map>
#include <vector>

namespace lamina::internal {

/// Expressions in the components of a tile program's inputs. Equal ones are shared, and constants are folded.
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

  /// Writes the steps that compute all that is stored, and gives them registers.
  void write_steps(cpu::TileProgram& program) const;

 private:
  using Step = cpu::TileProgram::Step;

  struct Store {
    Id value;
    int output;
    int64_t component;
  };

  Id intern(const Step& step);
  Id compute(cpu::TileKernel kernel, DType dtype, const SmallVector<int, 4>& operands);
  Id watch(Id x);
  std::optional<Id> without_zero_or_one(Binary::Function function, Id a, Id b);
  std::optional<double> value_of(Id x) const;
  DType dtype_of(Id x) const { return expressions_[x].dtype; }
  bool is_zero(Id x) const { return drops_zeros_ && value_of(x) == 0; }

  bool drops_zeros_ = false;
  /// Steps whose operands are ids rather than registers.
  std::vector<Step> expressions_;
  std::vector<bool> watched_;
  std::map<std::array<int64_t, 6>, Id> ids_;
  std::vector<Store> stores_;
};

}  // namespace lamina::internal
