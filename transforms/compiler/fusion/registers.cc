#include <lamina/transforms/compiler/fusion/registers.h>

namespace lamina::internal {

void assign_registers(backend::ScalarProgram& program, size_t value_count) {
  using Instruction = backend::ScalarProgram::Instruction;
  struct Value {
    int uses_left = 0;
    int place = 0;
    DType dtype = kBool;
  };
  std::vector<Value> values(value_count);
  for (const Instruction& instruction : program.instructions) {
    for (const int operand : instruction.operands) ++values[operand].uses_left;
    if (instruction.keeps_register) ++values[instruction.result].uses_left;
  }

  std::vector<int> spare;
  for (Instruction& instruction : program.instructions) {
    // A kernel can write over an operand only if their elements line up.
    SmallVector<int, 4> spare_afterwards;
    for (int& operand : instruction.operands) {
      Value& value = values[operand];
      operand = value.place;
      if (--value.uses_left != 0) continue;
      if (value.dtype == instruction.dtype) {
        spare.push_back(operand);
      } else {
        spare_afterwards.push_back(operand);
      }
    }
    if (instruction.kind != Instruction::kStore && instruction.kind != Instruction::kWatch) {
      if (spare.empty() || instruction.keeps_register) spare.push_back(program.register_count++);
      Value& value = values[instruction.result];
      instruction.result = value.place = spare.back();
      value.dtype = instruction.dtype;
      spare.pop_back();
    }
    spare.insert(spare.end(), spare_afterwards.begin(), spare_afterwards.end());
  }
}

}  // namespace lamina::internal
