#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/tensor/cpu/tile_layout.h>

#include <lamina/tensor/cpu/executors.h>
#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

namespace lamina::internal::backend {
namespace {

using Instruction = ScalarProgram::Instruction;
using Port = TileLayout::Port;

/// An instruction with what it needs at hand.
struct BoundInstruction {
  const Instruction* instruction;
  int64_t bytes;
  TileKernel kernel;
  const Port* port = nullptr;
  int port_number = 0;
  std::byte* first = nullptr;
  BlockCopy copy = nullptr;
  TileKernel combine = nullptr;
  FoldKernel fold = nullptr;
};

std::vector<BoundInstruction> bind_instructions(const ScalarProgram& program, std::span<const TileKernel> kernels,
                                                const TileLayout& layout) {
  std::vector<BoundInstruction> instructions;
  instructions.reserve(program.instructions.size());
  for (const Instruction& instruction : program.instructions) {
    BoundInstruction& bound = instructions.emplace_back(BoundInstruction{
        &instruction, static_cast<int64_t>(element_size(instruction.dtype)), kernels[instructions.size()]});
    if (instruction.kind != Instruction::kCompute) bound.copy = block_copy(instruction.dtype);
    if (instruction.kind == Instruction::kWatch) bound.combine = binary_kernel(Binary::kAdd, instruction.dtype);
    if (instruction.tensor < 0) continue;
    const bool is_input = instruction.kind == Instruction::kLoad;
    bound.port = &(is_input ? layout.inputs() : layout.outputs())[instruction.tensor];
    bound.port_number = instruction.tensor + (is_input ? 0 : static_cast<int>(layout.inputs().size()));
    bound.first = bound.port->address(instruction.component);
    if (bound.port->reduces_columns || bound.port->reduces_rows) {
      bound.combine = binary_kernel(program.outputs[instruction.tensor].reduction, instruction.dtype);
      bound.fold = fold_kernel(program.outputs[instruction.tensor].reduction, instruction.dtype);
    }
  }
  return instructions;
}

int64_t widest_element(const ScalarProgram& program) {
  size_t bytes = 1;
  for (const Instruction& instruction : program.instructions) bytes = std::max(bytes, element_size(instruction.dtype));
  return static_cast<int64_t>(bytes);
}

/// As many elements as let the registers stay in the L1 cache, but enough to repay each call of a kernel.
int64_t tile_size_for(const ScalarProgram& program) {
  constexpr int64_t kRegisterBytes = 24 << 10;
  constexpr int64_t kSmallest = 256;
  constexpr int64_t kUnit = 64;
  return std::clamp(kRegisterBytes / (program.register_count * widest_element(program)) / kUnit * kUnit, kSmallest,
                    kTile);
}

/// One thread's share of the tiles.
class ProgramWorker {
 public:
  ProgramWorker(const ScalarProgram& program, const TileLayout& layout, std::span<const BoundInstruction> instructions,
                int64_t tile_size)
      : layout_(layout),
        instructions_(instructions),
        tile_size_(tile_size),
        watches_(std::ranges::count(program.instructions, Instruction::kWatch, &Instruction::kind) > 0),
        // The extra line keeps registers from falling on the same sets of the cache.
        register_bytes_(tile_size * widest_element(program) + 64),
        memory_(Storage::allocate((program.register_count + kOwnRegisters) * register_bytes_)),
        values_(program.register_count),
        sources_(program.register_count),
        offsets_(layout.inputs().size() + layout.outputs().size()) {
    if (watches_) std::memset(watched(kFloat32), 0, 2 * register_bytes_);
    for (; instructions_.front().instruction->kind == Instruction::kConstant;
         instructions_ = instructions_.subspan(1)) {
      const BoundInstruction& constant = instructions_.front();
      uint64_t bits = constant.instruction->bits;
      constant.copy({claim(*constant.instruction), constant.bytes, 0}, {reinterpret_cast<std::byte*>(&bits), 0, 0}, 1,
                    tile_size);
    }
  }

  void run(int64_t tile) {
    seek(tile);
    const int64_t size = rows_ * columns_;
    for (const BoundInstruction& bound : instructions_) {
      const Instruction& instruction = *bound.instruction;
      std::array<const void*, 4> operands;
      for (size_t i = 0; i < instruction.operands.size(); ++i) operands[i] = values_[instruction.operands[i]];
      if (instruction.kind == Instruction::kCompute) {
        const bool writes_to_output = bound.port != nullptr && bound.port->is_adjacent;
        std::byte* out = writes_to_output ? use_in_place(bound) : claim(instruction);
        bound.kernel(out, operands.data(), size);
      } else if (instruction.kind == Instruction::kLoad) {
        load(bound);
      } else if (instruction.kind == Instruction::kStore) {
        store(bound, values_[instruction.operands[0]]);
      } else {
        operands[1] = watched(instruction.dtype);
        bound.combine(watched(instruction.dtype), operands.data(), size);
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

  /// Points an instruction's result at its register's own memory.
  std::byte* claim(const Instruction& instruction) {
    return values_[instruction.result] = memory_->data() + (instruction.result + kOwnRegisters) * register_bytes_;
  }

  /// Points it at the tile of its tensor instead.
  std::byte* use_in_place(const BoundInstruction& bound) {
    return values_[bound.instruction->result] = tile_of(bound).first;
  }

  Block tile_of(const BoundInstruction& bound) const {
    return {bound.first + offsets_[bound.port_number], bound.port->column_step, bound.port->row_step};
  }

  void seek(int64_t tile) {
    Shape index;
    for (const TileLayout::Loop& loop : layout_.loops()) {
      index.push_back(tile % loop.tiles);
      tile /= loop.tiles;
    }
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

  void load(const BoundInstruction& bound) {
    if (bound.port->is_adjacent) {
      use_in_place(bound);
      return;
    }
    // A broadcast input is the same for tile after tile.
    const Block from = tile_of(bound);
    const Source source{from.first, rows_, columns_};
    if (bound.instruction->keeps_register && std::exchange(sources_[bound.instruction->result], source) == source)
      return;
    bound.copy({claim(*bound.instruction), bound.bytes, bound.bytes * columns_}, from, rows_, columns_);
  }

  void store(const BoundInstruction& bound, std::byte* value) const {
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
  std::span<const BoundInstruction> instructions_;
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

class TileProgram final : public PreparedProgram {
 public:
  explicit TileProgram(std::shared_ptr<const ScalarProgram> program) : program_(std::move(program)) {
    for (const Instruction& instruction : program_->instructions) {
      kernels_.push_back(instruction.kind == Instruction::kCompute ? kernel_for(instruction.opcode) : nullptr);
    }
  }

  std::optional<TensorList> run(const Shape& domain, std::span<const Tensor> inputs) const override;

 private:
  std::shared_ptr<const ScalarProgram> program_;
  std::vector<TileKernel> kernels_;
};

std::optional<TensorList> TileProgram::run(const Shape& domain, std::span<const Tensor> inputs) const {
  const ScalarProgram& program = *program_;
  const int64_t tile_size = std::min(tile_size_for(program), (numel_of(domain) + 15) / 16 * 16);
  TileLayout layout(program, domain, inputs, tile_size);
  const std::vector<BoundInstruction> instructions = bind_instructions(program, kernels_, layout);
  std::atomic<bool> finite = true;
  const int64_t tiles = layout.tile_count();
  parallel_for(tiles, numel_of(domain) / tiles * ceil_div(std::ssize(instructions), 4),
               [&](int64_t begin, int64_t end) {
                 ProgramWorker worker(program, layout, instructions, tile_size);
                 for (int64_t tile = begin; tile < end; ++tile) worker.run(tile);
                 if (!worker.watched_values_are_finite()) finite = false;
               });
  return finite ? std::optional(std::move(layout).finish()) : std::nullopt;
}

}  // namespace

std::unique_ptr<const PreparedProgram> prepare_for_tiles(std::shared_ptr<const ScalarProgram> program) {
  return std::make_unique<TileProgram>(std::move(program));
}

}  // namespace lamina::internal::backend
