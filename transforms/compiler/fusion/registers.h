#pragma once

#include <lamina/tensor/backend/scalar_program.h>

namespace lamina::internal {

/// Renames the instructions' results and operands, which are numbers below `value_count`, to as few registers as their
/// order allows.
void assign_registers(backend::ScalarProgram& program, size_t value_count);

}  // namespace lamina::internal
