#pragma once

#include <lamina/tensor/backend/routine.h>

namespace lamina::internal::codegen {

/// Drops the instructions that nothing needs, and puts off each computation until it is needed, so that few values are
/// alive at once.
void order_instructions(backend::Routine& routine);

}  // namespace lamina::internal::codegen
