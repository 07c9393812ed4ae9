#pragma once

#include <lamina/tensor/backend/native.h>
#include <lamina/tensor/graph/program.h>

namespace lamina::internal::codegen {

/// A whole program as one routine for one thread. It throws, with the name of the operation, if there can be none.
backend::Routine standalone_routine(const Program& program, const backend::Processor& processor);

}  // namespace lamina::internal::codegen
