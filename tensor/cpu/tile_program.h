#pragma once

#include <lamina/tensor/cpu/simd/tile_kernels.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

// Many elementwise kernels run one tile at a time, so that what passes between them never leaves the cache.
namespace lamina::internal::cpu {

/// A program of scalar steps, run at every point of a domain. A tensor's dims either follow axes of the domain or are
/// unrolled: each of their elements, numbered in row-major order, is a component that steps load or store by itself.
struct TileProgram {
  static constexpr int kUnrolled = -1;

  struct Output {
    TensorType type;
    Dims axes;  ///< For each dim.
    /// The axes that it lacks are reduced by this.
    Binary::Function reduction = Binary::kAdd;
  };

  struct Step {
    enum Kind : uint8_t {
      kConstant,  ///< These come first.
      kLoad,
      kCompute,
      kStore,
      kWatch,  ///< Notes whether its operand is finite.
    };

    Kind kind;
    DType dtype;
    int result = 0;  ///< A register, as are the operands.
    SmallVector<int, 4> operands{};
    TileKernel kernel = nullptr;
    /// The input of a load, or the output of a store. A computation that has one can write straight to it.
    int tensor = -1;
    int64_t component = 0;
    uint64_t bits = 0;  ///< Of a constant.
    /// Whether no other step writes its register, so that the value can serve for the next tile too.
    bool keeps_register = false;
  };

  std::vector<Dims> input_axes;
  std::vector<Output> outputs;
  std::vector<Step> steps;
  int register_count = 0;
};

/// The outputs, whose sizes along the axes are those of `domain`. It gives nothing if a watched value was not finite.
std::optional<TensorList> run_tile_program(const TileProgram& program, const Shape& domain,
                                           std::span<const Tensor> inputs);

}  // namespace lamina::internal::cpu
