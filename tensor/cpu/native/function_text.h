#pragma once

#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/scalar_program.h>

#include <set>
#include <span>
#include <string>

// Writes arithmetic in LLVM's language.
namespace lamina::internal::backend {

/// A value as LLVM's language spells it. A half is the integer of its bits.
struct Operand {
  std::string name;
  DType dtype;
  int lanes = 1;

  std::string type() const;
  std::string typed() const { return absl::StrCat(type(), " ", name); }
  /// What the name of one of LLVM's own functions ends in for this type, such as "v4f64".
  std::string suffix() const;
};

std::string type_text(DType dtype, int lanes = 1);
Operand constant_operand(uint64_t bits, DType dtype, int lanes = 1);

/// What all functions of a module share.
struct ModuleState {
  int vector_bytes;
  bool stands_alone;  ///< If not, its code may call into this process.
  std::set<std::string> declarations{};
};

/// The body of one function.
class FunctionText {
 public:
  explicit FunctionText(ModuleState& module) : module_(module) {}

  std::string text() const { return prologue_ + body_; }

  template <class... Parts>
  void line(const Parts&... parts) {
    body_ += absl::StrCat(" ", parts..., "\n");
  }

  /// Adds an instruction that has a value, and gives its name.
  template <class... Parts>
  std::string value(const Parts&... parts) {
    std::string name = fresh("%t");
    line(name, " = ", absl::StrCat(parts...));
    return name;
  }

  /// The same, at the start of the function.
  std::string at_start(const std::string& instruction);

  std::string fresh(const char* prefix) { return absl::StrCat(prefix, names_++); }
  void label(const std::string& name) { absl::StrAppend(&body_, name, ":\n"); }

  Operand compute(Opcode opcode, DType result, std::span<const Operand> x);
  Operand call(const std::string& function, DType result, int lanes, std::span<const Operand> x);

  Operand splat(const Operand& x, int lanes);
  Operand lane(const Operand& x, const std::string& number);
  Operand with_lane(const Operand& vector, const Operand& x, int number);
  /// The `picks` among the lanes of `a` and then `b`.
  Operand shuffle(const Operand& a, const Operand& b, std::span<const int> picks);
  /// `count` lanes from `first` on, going round if there are too few.
  Operand lanes_of(const Operand& x, int first, int count);
  Operand joined(const Operand& a, const Operand& b);

  /// A bool is a bit in a register, and a byte in memory.
  Operand load(const std::string& pointer, DType dtype, int lanes);
  void store(const std::string& pointer, const Operand& x);

  /// Called between the instructions of a routine.
  void end_instruction();

 private:
  Operand binary(const char* instruction, const Operand& a, const Operand& b);
  Operand unary(Unary::Function function, const Operand& x);
  Operand binary(Binary::Function function, const Operand& a, const Operand& b);
  Operand compare(const char* test, const Operand& a, const Operand& b);
  Operand select(const Operand& condition, const Operand& a, const Operand& b);
  Operand cast(const Operand& x, DType dtype);
  Operand convert(const char* instruction, const Operand& x, DType dtype);
  Operand widen_half(const Operand& x);
  Operand round_to_half(const Operand& x, DType dtype);
  Operand fold_key(const Operand& key, const Operand& data);
  Operand call_c_library(const std::string& function, std::span<const Operand> x);
  Operand call_tile_kernel(Opcode opcode, const char* name, std::span<const Operand> x);

  ModuleState& module_;
  std::string prologue_;
  std::string body_;
  int64_t names_ = 0;
  int accesses_ = 0;  // Loads and stores since the last fence.
};

}  // namespace lamina::internal::backend
