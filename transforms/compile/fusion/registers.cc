#include <lamina/transforms/compile/fusion/registers.h>

namespace lamina::internal {

void assign_registers(cpu::TileProgram& program, size_t value_count) {
  using Step = cpu::TileProgram::Step;
  struct Value {
    int uses_left = 0;
    int place = 0;
    DType dtype = kBool;
  };
  std::vector<Value> values(value_count);
  for (const Step& step : program.steps) {
    for (const int operand : step.operands) ++values[operand].uses_left;
    if (step.keeps_register) ++values[step.result].uses_left;
  }

  std::vector<int> spare;
  for (Step& step : program.steps) {
    // A kernel can write over an operand only if their elements line up.
    SmallVector<int, 4> spare_afterwards;
    for (int& operand : step.operands) {
      Value& value = values[operand];
      operand = value.place;
      if (--value.uses_left == 0)
        value.dtype == step.dtype ? spare.push_back(operand) : spare_afterwards.push_back(operand);
    }
    if (step.kind != Step::kStore && step.kind != Step::kWatch) {
      if (spare.empty() || step.keeps_register) spare.push_back(program.register_count++);
      Value& value = values[step.result];
      step.result = value.place = spare.back();
      value.dtype = step.dtype;
      spare.pop_back();
    }
    spare.insert(spare.end(), spare_afterwards.begin(), spare_afterwards.end());
  }
}

}  // namespace lamina::internal
