#pragma once

#include <lamina/tensor/cpu/tile_program.h>

namespace lamina::internal {

/// Renames the steps' results and operands, which are numbers below `value_count`, to as few registers as their order
/// allows.
void assign_registers(cpu::TileProgram& program, size_t value_count);

}  // namespace lamina::internal
