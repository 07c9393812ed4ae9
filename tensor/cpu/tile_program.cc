#include <lamina/tensor/cpu/parallel.h>
#include <lamina/tensor/cpu/tile_layout.h>
#include <lamina/tensor/cpu/tile_program.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

namespace lamina::internal::cpu {
namespace {

using Step = TileProgram::Step;
using Port = TileLayout::Port;

/// A step with what it needs at hand.
struct BoundStep {
  const Step* step;
  int64_t bytes;
  const Port* port = nullptr;
  int port_number = 0;
  std::byte* first = nullptr;
  BlockCopy copy = nullptr;
  TileKernel combine = nullptr;
  FoldKernel fold = nullptr;
};

std::vector<BoundStep> bind_steps(const TileProgram& program, const TileLayout& layout) {
  std::vector<BoundStep> steps;
  steps.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    BoundStep& bound = steps.emplace_back(BoundStep{&step, static_cast<int64_t>(element_size(step.dtype))});
    if (step.kind != Step::kCompute) bound.copy = block_copy(step.dtype);
    if (step.kind == Step::kWatch) bound.combine = binary_kernel(Binary::kAdd, step.dtype);
    if (step.tensor < 0) continue;
    const bool is_input = step.kind == Step::kLoad;
    bound.port = &(is_input ? layout.inputs() : layout.outputs())[step.tensor];
    bound.port_number = step.tensor + (is_input ? 0 : static_cast<int>(layout.inputs().size()));
    bound.first = bound.port->address(step.component);
    if (bound.port->reduces_columns || bound.port->reduces_rows) {
      bound.combine = binary_kernel(program.outputs[step.tensor].reduction, step.dtype);
      bound.fold = fold_kernel(program.outputs[step.tensor].reduction, step.dtype);
    }
  }
  return steps;
}

int64_t widest_element(const TileProgram& program) {
  size_t bytes = 1;
  for (const Step& step : program.steps) bytes = std::max(bytes, element_size(step.dtype));
  return static_cast<int64_t>(bytes);
}

/// As many elements as let the registers stay in the L1 cache, but enough to repay each call of a kernel.
int64_t tile_size_for(const TileProgram& program) {
  constexpr int64_t kRegisterBytes = 24 << 10;
  constexpr int64_t kSmallest = 256;
  constexpr int64_t kUnit = 64;
  return std::clamp(kRegisterBytes / (program.register_count * widest_element(program)) / kUnit * kUnit, kSmallest,
                    kTile);
}

/// One thread's share of the tiles.
class ProgramWorker {
 public:
  ProgramWorker(const TileProgram& program, const TileLayout& layout, std::span<const BoundStep> steps,
                int64_t tile_size)
      : layout_(layout),
        steps_(steps),
        tile_size_(tile_size),
        watches_(std::ranges::count(program.steps, Step::kWatch, &Step::kind) > 0),
        // The extra line keeps registers from falling on the same sets of the cache.
        register_bytes_(tile_size * widest_element(program) + 64),
        memory_(Storage::allocate((program.register_count + kOwnRegisters) * register_bytes_)),
        values_(program.register_count),
        sources_(program.register_count),
        offsets_(layout.inputs().size() + layout.outputs().size()) {
    if (watches_) std::memset(watched(kFloat32), 0, 2 * register_bytes_);
    for (; steps_.front().step->kind == Step::kConstant; steps_ = steps_.subspan(1)) {
      const BoundStep& constant = steps_.front();
      uint64_t bits = constant.step->bits;
      constant.copy({claim(*constant.step), constant.bytes, 0}, {reinterpret_cast<std::byte*>(&bits), 0, 0}, 1,
                    tile_size);
    }
  }

  void run(int64_t tile) {
    seek(tile);
    const int64_t size = rows_ * columns_;
    for (const BoundStep& bound : steps_) {
      const Step& step = *bound.step;
      std::array<const void*, 4> operands;
      for (size_t i = 0; i < step.operands.size(); ++i) operands[i] = values_[step.operands[i]];
      if (step.kind == Step::kCompute) {
        std::byte* out = bound.port != nullptr && bound.port->is_adjacent ? values_[step.result] = tile_of(bound).first
                                                                          : claim(step);
        step.kernel(out, operands.data(), size);
      } else if (step.kind == Step::kLoad) {
        load(bound);
      } else if (step.kind == Step::kStore) {
        store(bound, values_[step.operands[0]]);
      } else {
        operands[1] = watched(step.dtype);
        bound.combine(watched(step.dtype), operands.data(), size);
      }
    }
  }

  /// A sum of the watched values is finite only if they all were.
  bool watched_values_are_finite() const {
    return !watches_ || std::ranges::all_of(std::array{kFloat32, kFloat64}, [&](DType dtype) {
      return with_float_type(dtype, [&]<class T> {
        T total = 0;
        if (tile_size_ * int64_t{sizeof(T)} < register_bytes_)
          fold_kernel(Binary::kAdd, dtype)(&total, watched(dtype), tile_size_);
        return std::isfinite(total);
      });
    });
  }

 private:
  using Source = std::tuple<const std::byte*, int64_t, int64_t>;
  static constexpr int kOwnRegisters = 3;

  std::byte* scratch() const { return memory_->data() + 2 * register_bytes_; }
  std::byte* watched(DType dtype) const { return memory_->data() + (dtype == kFloat32 ? 0 : register_bytes_); }

  /// Points a step's result at its register's own memory.
  std::byte* claim(const Step& step) {
    return values_[step.result] = memory_->data() + (step.result + kOwnRegisters) * register_bytes_;
  }

  Block tile_of(const BoundStep& bound) const {
    return {bound.first + offsets_[bound.port_number], bound.port->column_step, bound.port->row_step};
  }

  void seek(int64_t tile) {
    Shape index;
    for (const TileLayout::Loop& loop : layout_.loops())
      index.push_back(std::exchange(tile, tile / loop.tiles) % loop.tiles);
    const auto extent = [&](int which) {
      const TileLayout::Loop& loop = layout_.loops()[which];
      return std::min(loop.per_tile, loop.size - index[which] * loop.per_tile);
    };
    columns_ = extent(TileLayout::kColumns);
    rows_ = extent(TileLayout::kRows);
    auto offset = offsets_.begin();
    for (const std::vector<Port>* ports : {&layout_.inputs(), &layout_.outputs()}) {
      for (const Port& port : *ports)
        *offset++ = std::inner_product(index.begin(), index.end(), port.tile_steps.begin(), int64_t{0});
    }
  }

  void load(const BoundStep& bound) {
    if (bound.port->is_adjacent) {
      values_[bound.step->result] = tile_of(bound).first;
      return;
    }
    // A broadcast input is the same for tile after tile.
    const Block from = tile_of(bound);
    const Source source{from.first, rows_, columns_};
    if (bound.step->keeps_register && std::exchange(sources_[bound.step->result], source) == source) return;
    bound.copy({claim(*bound.step), bound.bytes, bound.bytes * columns_}, from, rows_, columns_);
  }

  void store(const BoundStep& bound, std::byte* value) const {
    const Block to = tile_of(bound);
    const Block from{value, bound.bytes, bound.bytes * columns_};
    const Port& port = *bound.port;
    if (port.reduces_columns && port.reduces_rows) {
      bound.fold(to.first, value, rows_ * columns_);
    } else if (port.reduces_columns) {
      for (int64_t row = 0; row < rows_; ++row)
        bound.fold(to.first + row * to.row_step, value + row * from.row_step, columns_);
    } else if (port.reduces_rows) {
      // Half of the rows are added to the others, again and again.
      for (int64_t rows = rows_; rows > 1; rows -= rows / 2) {
        const int64_t kept = rows - rows / 2;
        const std::array<const void*, 2> halves = {value, value + kept * from.row_step};
        if (value != scratch() && rows % 2 == 1)
          std::memcpy(scratch() + rows / 2 * from.row_step, value + rows / 2 * from.row_step, from.row_step);
        bound.combine(scratch(), halves.data(), rows / 2 * columns_);
        value = scratch();
      }
      if (to.first != value) bound.copy(to, {value, bound.bytes, 0}, 1, columns_);
    } else if (to.first != value) {
      bound.copy(to, from, rows_, columns_);
    }
  }

  const TileLayout& layout_;
  std::span<const BoundStep> steps_;
  int64_t tile_size_;
  bool watches_;
  int64_t register_bytes_;
  Ref<Storage> memory_;
  std::vector<std::byte*> values_;  // Where each register's value is: in its own memory, or in a tensor.
  std::vector<Source> sources_;     // What each register that a load keeps was last filled from.
  std::vector<int64_t> offsets_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

std::optional<TensorList> run_tile_program(const TileProgram& program, const Shape& domain,
                                           std::span<const Tensor> inputs) {
  const int64_t tile_size = std::min(tile_size_for(program), (numel_of(domain) + 15) / 16 * 16);
  TileLayout layout(program, domain, inputs, tile_size);
  const std::vector<BoundStep> steps = bind_steps(program, layout);
  std::atomic<bool> finite = true;
  const int64_t tiles = layout.tile_count();
  parallel_for(tiles, numel_of(domain) / tiles * ceil_div(std::ssize(steps), 4), [&](int64_t begin, int64_t end) {
    ProgramWorker worker(program, layout, steps, tile_size);
    for (int64_t tile = begin; tile < end; ++tile) worker.run(tile);
    if (!worker.watched_values_are_finite()) finite = false;
  });
  return finite ? std::optional(std::move(layout).finish()) : std::nullopt;
}

}  // namespace lamina::internal::cpu
