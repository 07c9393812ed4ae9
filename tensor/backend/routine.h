#pragma once

#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/tensor/core/tensor.h>

#include <string>
#include <utility>
#include <vector>

namespace lamina::internal::backend {

/// A function on scalars, short vectors and memory, with loops and branches. A back end turns it into machine code.
struct Routine {
  /// An instruction, and its value. A value can be used after it in its own block, and in the blocks within that.
  using Id = int32_t;
  static constexpr Id kNone = -1;

  /// A memory is the number of an argument, or one of these.
  enum Memory : int8_t {
    kSharedSpace = -1,
    kOwnSpace = -2,  ///< Each part of a `kParts` has its own.
    kConstants = -3,
  };

  /// Those before `kContents` depend on their operands alone.
  enum Kind : uint8_t {
    kConstant,     ///< `number` holds its bits.
    kLaneNumbers,  ///< 0, 1, 2 and so on.
    kCompute,      ///< `opcode`. An integer divisor must be neither 0 nor -1.
    kMultiplyAdd,  ///< a b + c, rounded once or twice.
    kSplat,        ///< A scalar in every lane.
    kLanes,        ///< (vector): as many lanes as this has, from lane `number` on.
    kLane,         ///< (vector, lane).
    kAnyLane,      ///< (bools).
    kFirstLane,    ///< (bools): the first that is true, or 0.
    kContents,     ///< No value. It marks the place from which some memory no longer changes.
    kLoad,         ///< (shift, contents): lane i is element `number` + shift + i `stride`. Either can be `kNone`.
    kStore,        ///< (shift, values...): likewise, with the values in adjacent elements.
    kVariable,
    kGet,     ///< (variable).
    kSet,     ///< (variable, value).
    kFor,     ///< (begin, end), in steps of `stride`, about `number` times. Its value, inside, is the counter.
    kParts,   ///< Runs its block `number` times, on threads. Its value, inside, is the number of the part.
    kWhile,   ///< (variable): runs its block for as long as that holds.
    kIf,      ///< (condition).
    kFailIf,  ///< (condition): ends the routine with status `number`.
  };

  struct Instruction {
    Kind kind;
    DType dtype = kBool;
    int16_t lanes = 1;
    Opcode opcode{};
    int memory = 0;
    SmallVector<Id, 4> operands{};
    int64_t number = 0;
    int64_t stride = 0;
    SmallVector<int, 2> blocks{};
  };

  struct Block {
    std::vector<Id> instructions{};
    std::string title{};  ///< For people.
  };

  std::vector<Instruction> instructions;
  std::vector<Block> blocks;  ///< The first is the whole.
  int arguments = 0;
  int64_t shared_bytes = 0;
  int64_t own_bytes = 0;
  int64_t constant_bytes = 0;
  /// Each lies in row-major order from the byte given.
  std::vector<std::pair<int64_t, Tensor>> constants;
  /// The message for each status from 1 on.
  std::vector<std::string> failures;
};

}  // namespace lamina::internal::backend
