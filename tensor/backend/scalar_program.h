#pragma once

#include <lamina/tensor/primitives/shape_rules.h>

#include <lamina/tensor/core/tensor.h>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

// The form in which fused work reaches a back end.
namespace lamina::internal::backend {

/// A function of a few scalars.
struct Opcode {
  enum Kind : uint8_t {
    kUnary,
    kBinary,
    kWhere,
    kCast,
    kProductSum,         ///< a b + c d.
    kProductDifference,  ///< a b - c d.
    kIntegerPower,       ///< A floating power whose exponent `is_small_integer`.
  };

  Kind kind = kUnary;
  DType dtype = kBool;   ///< Of the operands, but for a condition.
  uint8_t function = 0;  ///< A `Unary::Function`, a `Binary::Function`, or the `DType` to cast to.

  bool operator==(const Opcode&) const = default;
};

/// Small enough that repeated squaring loses only a few bits.
inline bool is_small_integer(double exponent) {
  return exponent >= -16 && exponent <= 16 && exponent == static_cast<int>(exponent);
}

/// The result of `opcode`. A scalar is held in the first bytes of a word, and the rest are 0.
uint64_t evaluate(Opcode opcode, std::span<const uint64_t> operands);

/// A program of scalar instructions, run at every point of a domain. A tensor's dims either follow axes of the domain
/// or are unrolled: each of their elements, numbered in row-major order, is a component that instructions load or store
/// by itself.
struct ScalarProgram {
  static constexpr int kUnrolled = -1;

  struct Output {
    TensorType type;
    Dims axes;  ///< For each dim.
    /// The axes that it lacks are reduced by this.
    Binary::Function reduction = Binary::kAdd;
  };

  struct Instruction {
    enum Kind : uint8_t {
      kConstant,  ///< These come first.
      kLoad,
      kCompute,
      kStore,
      kWatch,  ///< Notes whether its operand is finite.
    };

    Kind kind;
    DType dtype;
    int result = 0;  ///< A register, as are the operands.
    SmallVector<int, 4> operands{};
    Opcode opcode{};
    /// The input of a load, or the output of a store. A computation that has one can write straight to it.
    int tensor = -1;
    int64_t component = 0;
    uint64_t bits = 0;  ///< Of a constant.
    /// Whether no other instruction writes its register, so that the value can serve for the next tile too.
    bool keeps_register = false;
  };

  std::vector<Dims> input_axes;
  std::vector<Output> outputs;
  std::vector<Instruction> instructions;
  int register_count = 0;
};

/// A scalar program that the back end is ready to run.
class PreparedProgram {
 public:
  virtual ~PreparedProgram() = default;

  /// The outputs, whose sizes along the axes are those of `domain`. It gives nothing if a watched value was not finite.
  virtual std::optional<TensorList> run(const Shape& domain, std::span<const Tensor> inputs) const = 0;
};

/// `rank` is that of the domains on which it will run.
std::unique_ptr<const PreparedProgram> prepare(std::shared_ptr<const ScalarProgram> program, int rank);

}  // namespace lamina::internal::backend
