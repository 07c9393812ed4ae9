#pragma once

#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/tensor/core/dense.h>

#include <lamina/tensor/cpu/simd/tile_kernels.h>
#include <vector>

namespace lamina::internal::backend {

/// How one run of a `ScalarProgram` cuts its domain into tiles, and where those lie in each tensor.
///
/// Axes are ordered as the inputs lie in memory, and merged into loops where they can be. A tile is part of the two
/// innermost: some columns of some rows. A reduced output first gets a partial result from each tile.
class TileLayout {
 public:
  static constexpr int kColumns = 0;
  static constexpr int kRows = 1;

  struct Loop {
    Dims axes;
    int64_t size = 1;
    int64_t per_tile = 1;
    int64_t tiles = 1;
  };

  /// An input, or an output.
  struct Port {
    std::byte* address(int64_t component) const;

    Tensor tensor;
    Dims axes;
    Shape tile_steps{};  ///< The bytes from tile to tile along each loop.
    int64_t column_step = 0;
    int64_t row_step = 0;
    bool is_adjacent = false;  ///< Whether a kernel can use a tile in place.
    bool reduces_columns = false;
    bool reduces_rows = false;
  };

  TileLayout(const ScalarProgram& program, const Shape& domain, std::span<const Tensor> inputs, int64_t tile_size);

  const std::vector<Loop>& loops() const { return loops_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  int64_t tile_count() const;

  /// The outputs, with their partial results combined.
  TensorList finish() &&;

 private:
  Dims order_axes() const;
  bool continues(const Loop& loop, int axis) const;
  Port new_output(const ScalarProgram::Output& output) const;
  void locate_tiles(Port& port) const;

  const ScalarProgram& program_;
  const Shape& domain_;
  std::vector<Loop> loops_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace lamina::internal::backend
