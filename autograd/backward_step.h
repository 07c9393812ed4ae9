#pragma once

#include <lamina/autograd/gradient.h>
#include <lamina/tensor/core/tensor.h>

#include <lamina/autograd/zeros.h>
#include <cstdint>
#include <span>

namespace lamina::internal {

/// The number by which a tape knows a tensor that it tracks.
using Slot = int64_t;
inline constexpr Slot kUntracked = -1;

/// What a tape keeps of one application of a primitive. A value is undefined unless `vjp_reads` asked for it.
struct Saved {
  struct Operand {
    Slot slot;
    Shape shape;
    DType dtype;
    Tensor value;
  };

  SmallVector<Operand, 2> operands;
  SmallVector<Tensor, 1> results;
};

/// One application of a primitive, as its `vjp_rule` sees it.
class BackwardStep {
 public:
  BackwardStep(const Saved& saved, std::span<Tensor> cotangents, std::span<Gradient> gradients, Zeros zeros,
               std::span<const Tensor> usages = {})
      : zeros(zeros), saved_(saved), cotangents_(cotangents), gradients_(gradients), usages_(usages) {}

  int operand_count() const { return static_cast<int>(saved_.operands.size()); }
  int result_count() const { return static_cast<int>(saved_.results.size()); }
  bool wants(int operand) const { return saved_.operands[operand].slot != kUntracked; }
  const Shape& shape(int operand) const { return saved_.operands[operand].shape; }
  DType dtype(int operand) const { return saved_.operands[operand].dtype; }
  const Tensor& operand(int index) const { return saved_.operands[index].value; }
  const Tensor& result(int index = 0) const { return saved_.results[index]; }

  /// A rule may move from a cotangent at its last use, so that the memory is reused.
  Tensor& cotangent(int result = 0) { return cotangents_[result]; }
  /// For a primitive that `kAsksForUsage`: which elements of a result that has a cotangent are used at all, as bools.
  /// A zero in the cotangent cannot tell that, since it may be zero by chance.
  std::span<const Tensor> usages() const { return usages_; }

  Gradient& gradient(int operand) { return gradients_[saved_.operands[operand].slot]; }

  const Saved& saved() const { return saved_; }
  BackwardStep with_saved(const Saved& other) const { return {other, cotangents_, gradients_, zeros, usages_}; }

  const Zeros zeros;

 private:
  const Saved& saved_;
  std::span<Tensor> cotangents_;
  std::span<Gradient> gradients_;
  std::span<const Tensor> usages_;
};

}  // namespace lamina::internal
