#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/map.h>

namespace lamina::internal::backend {
namespace {

// The output follows the operands, so that they decide the order of the loops.
constexpr int kResult = Loop::kMaxOperands - 1;

/// Shorter rows are packed several to a tile, so that a kernel call has enough to do.
constexpr int64_t kShortRow = 256;
constexpr int64_t kTransposedColumns = 64;

/// How the two innermost loops are cut into tiles.
struct Tiling {
  Tiling(Loop& loop, bool is_copy) : columns(loop.take_inner()), rows(loop.take_inner()) {
    // A copy needs no buffer, so its tiles can be longer.
    tile_columns = std::min(columns.size, is_copy ? 16 * kTile : kTile);
    const bool transposes =
        is_copy && rows.size > 1 && rows.steps[0] != 0 && std::abs(columns.steps[0]) > std::abs(rows.steps[0]);
    if (transposes && columns.size >= 2 * kTransposedColumns) {
      // A whole row would take one element from each cache line of the source, and lose the line before the next row.
      tile_columns = kTransposedColumns;
      tile_rows = std::min(rows.size, kTile / kTransposedColumns);
    } else if (columns.size >= kShortRow) {
      tile_rows = 1;
    } else {
      tile_rows = rows.size * columns.size <= kTile ? rows.size : kTile / columns.size;
    }
    across = ceil_div(columns.size, tile_columns);
    down = tile_rows == 1 ? rows.size : ceil_div(rows.size, tile_rows);
  }

  Loop::Dim columns;
  Loop::Dim rows;
  int64_t tile_columns;
  int64_t tile_rows;
  int64_t across;
  int64_t down;
};

/// One operand as a kernel sees it: in place if a tile of it is adjacent in memory, and through a buffer otherwise.
class Stage {
 public:
  void open(const DenseTensor& x, const Tiling& tiling, int index) {
    whole_ = {x.bytes(), tiling.columns.steps[index], tiling.rows.steps[index]};
    element_size_ = static_cast<int64_t>(element_size(x.dtype()));
    in_place_ = (whole_.column_step == element_size_ || tiling.tile_columns == 1) &&
                (whole_.row_step == element_size_ * tiling.tile_columns || tiling.tile_rows == 1);
    copy_ = block_copy(x.dtype());
  }

  void seek(int64_t offset, int64_t row, int64_t column) {
    tile_ = whole_;
    tile_.first += offset + row * whole_.row_step + column * whole_.column_step;
  }

  const void* read(int64_t rows, int64_t columns) {
    if (in_place_) return tile_.first;
    // A broadcast operand is the same for tile after tile.
    if (tile_.first != buffered_ || rows * columns > buffered_size_) copy_(packed(columns), tile_, rows, columns);
    buffered_ = tile_.first;
    buffered_size_ = rows * columns;
    return buffer_.bytes;
  }

  void* begin_write() { return in_place_ ? tile_.first : buffer_.bytes; }
  void end_write(int64_t rows, int64_t columns) {
    if (!in_place_) copy_(tile_, packed(columns), rows, columns);
  }
  void copy_from(const Stage& source, int64_t rows, int64_t columns) { copy_(tile_, source.tile_, rows, columns); }

 private:
  Block packed(int64_t columns) { return {buffer_.bytes, element_size_, element_size_ * columns}; }

  TileBuffer buffer_;
  Block whole_;
  Block tile_;
  BlockCopy copy_;
  int64_t element_size_;
  bool in_place_;
  const std::byte* buffered_ = nullptr;
  int64_t buffered_size_ = 0;
};

/// One thread's share of a map.
class Worker {
 public:
  Worker(TileKernel kernel, std::span<const Tensor> operands, const Tensor& out, const Tiling& tiling)
      : kernel_(kernel), tiling_(tiling), operand_count_(static_cast<int>(operands.size())) {
    for (int i = 0; i < operand_count_; ++i) stages_[i].open(dense(operands[i]), tiling, i);
    stages_[kResult].open(dense(out), tiling, kResult);
  }

  /// Tiles are numbered down each strip of columns, through all the planes. So an operand that is broadcast down the
  /// strip is fetched once, and a thread keeps the same part of a batch from one operation to the next.
  void run(const Loop& planes, int64_t begin, int64_t end) {
    const int64_t per_strip = tiling_.down * planes.count();
    for (int64_t strip = begin == 0 ? 0 : begin / per_strip; strip * per_strip < end; ++strip) {
      const int64_t first = std::max<int64_t>(begin - strip * per_strip, 0);
      const int64_t last = std::min(end - strip * per_strip, per_strip);
      const int64_t first_plane = first == 0 ? 0 : first / tiling_.down;
      int64_t row = (first - first_plane * tiling_.down) * tiling_.tile_rows;
      int64_t left = last - first;
      planes.for_each(first_plane, ceil_div(last, tiling_.down), [&](const Loop::Steps& offsets) {
        for (; row < tiling_.rows.size && left > 0; row += tiling_.tile_rows, --left)
          run_tile(offsets, row, strip * tiling_.tile_columns);
        row = 0;
      });
    }
  }

 private:
  void run_tile(const Loop::Steps& offsets, int64_t row, int64_t column) {
    const int64_t rows = std::min(tiling_.tile_rows, tiling_.rows.size - row);
    const int64_t columns = std::min(tiling_.tile_columns, tiling_.columns.size - column);
    for (int i = 0; i < operand_count_; ++i) stages_[i].seek(offsets[i], row, column);
    stages_[kResult].seek(offsets[kResult], row, column);
    if (kernel_ == nullptr) return stages_[kResult].copy_from(stages_[0], rows, columns);

    std::array<const void*, kResult> inputs;
    for (int i = 0; i < operand_count_; ++i) inputs[i] = stages_[i].read(rows, columns);
    kernel_(stages_[kResult].begin_write(), inputs.data(), rows * columns);
    stages_[kResult].end_write(rows, columns);
  }

  std::array<Stage, Loop::kMaxOperands> stages_;
  TileKernel kernel_;
  const Tiling& tiling_;
  int operand_count_;
};

void run(Loop&& loop, TileKernel kernel, std::span<const Tensor> operands, const Tensor& out) {
  const Tiling tiling(loop, /*is_copy=*/kernel == nullptr);
  parallel_for(tiling.across * tiling.down * loop.count(), tiling.tile_rows * tiling.tile_columns,
               [&](int64_t begin, int64_t end) { Worker(kernel, operands, out, tiling).run(loop, begin, end); });
}

bool can_take_over(const DenseTensor& x, const TensorType& result, const Strides& strides) {
  if (x.dtype() != result.dtype || x.shape() != result.shape || !x.is_sole_owner()) return false;
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (x.shape()[dim] != 1 && x.strides()[dim] != strides[dim]) return false;
  }
  return true;
}

Tensor output_for(std::span<const Tensor> operands, TensorType&& result, Strides&& strides) {
  for (const Tensor& x : operands) {
    if (can_take_over(dense(x), result, strides)) return x;
  }
  return uninitialized(std::move(result.shape), std::move(strides), result.dtype);
}

/// Most small maps are one tile of row-major operands and constants, for which planning would be all the work.
bool is_one_plain_tile(std::span<const Tensor> operands, int64_t size) {
  return size <= kTile && std::ranges::all_of(operands, [&](const Tensor& x) {
           const int64_t numel = x.numel();
           return numel == 1 || (numel == size && dense(x).is_contiguous());
         });
}

Tensor map_one_tile(TileKernel kernel, std::span<const Tensor> operands, TensorType&& result, int64_t size) {
  std::array<TileBuffer, kResult> buffers;
  std::array<const void*, kResult> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const DenseTensor& x = dense(operands[i]);
    inputs[i] = x.bytes();
    if (numel_of(x.shape()) == size) continue;
    inputs[i] = buffers[i].bytes;
    block_copy(x.dtype())({buffers[i].bytes, static_cast<int64_t>(element_size(x.dtype())), 0}, {x.bytes(), 0, 0}, 1,
                          size);
  }
  Strides strides = row_major_strides(result.shape);
  Tensor out = output_for(operands, std::move(result), std::move(strides));
  kernel(dense(out).bytes(), inputs.data(), size);
  return out;
}

}  // namespace

Tensor map(TileKernel kernel, std::span<const Tensor> operands, TensorType&& result) {
  const int64_t size = numel_of(result.shape);
  if (size == 0) return uninitialized(result.shape, result.dtype);
  if (is_one_plain_tile(operands, size)) return map_one_tile(kernel, operands, std::move(result), size);

  Walk walk(result.shape);
  for (size_t i = 0; i < operands.size(); ++i) walk.set(static_cast<int>(i), dense(operands[i]));

  // Along a dim where every operand is broadcast, the result is too.
  Dims varying;
  for (int dim = 0; dim < rank_of(result.shape); ++dim) {
    if (walk.steps(dim) != Loop::Steps{}) varying.push_back(dim);
  }
  const Dims order = walk.for_vectors(varying);
  Strides strides = packed_strides(result.shape, order);

  Tensor out = output_for(operands, TensorType(result), std::move(strides));
  walk.set(kResult, dense(out));
  run(walk.loop(order), kernel, operands, out);
  return out;
}

void map_into(const Tensor& out, TileKernel kernel, std::span<const Tensor> operands) {
  if (out.numel() == 0) return;
  Walk layout(out.shape());
  layout.set(0, dense(out));
  Walk walk(out.shape());
  for (size_t i = 0; i < operands.size(); ++i) walk.set(static_cast<int>(i), dense(operands[i]));
  walk.set(kResult, dense(out));
  run(walk.loop(layout.by_stride(dim_range(0, out.dim()))), kernel, operands, out);
}

}  // namespace lamina::internal::backend
