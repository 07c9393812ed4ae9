#pragma once

#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/tensor/cpu/simd/tile_kernels.h>

#include <memory>

// The two ways of running a scalar program.
namespace lamina::internal::backend {

TileKernel kernel_for(Opcode opcode);

/// Runs a program a tile at a time, so that what passes between its instructions never leaves the cache.
std::unique_ptr<const PreparedProgram> prepare_for_tiles(std::shared_ptr<const ScalarProgram> program);

/// Runs a program whose domain is one point, an instruction at a time.
std::unique_ptr<const PreparedProgram> prepare_for_one_point(std::shared_ptr<const ScalarProgram> program);

}  // namespace lamina::internal::backend
