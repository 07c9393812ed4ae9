#pragma once

#include <lamina/tensor/core/dense.h>

#include <array>
#include <cstdint>
#include <span>

namespace lamina::internal::backend {

/// Nested loops that step through a few operands at once. Dims that can be walked as one are merged.
class Loop {
 public:
  static constexpr int kMaxOperands = 5;
  /// A number of bytes for each operand.
  using Steps = std::array<int64_t, kMaxOperands>;

  struct Dim {
    int64_t size;
    Steps steps;
  };

  Loop() noexcept {}  // NOLINT(modernize-use-equals-default): `Loop()` need not zero every dim.
  Loop(const Loop& other) : first_(other.first_), last_(other.last_) {
    for (int d = first_; d < last_; ++d) dims_[d] = other.dims_[d];
  }
  Loop& operator=(const Loop&) = delete;
  ~Loop() = default;

  /// Adds a loop outside those so far.
  void add_outer(int64_t size, const Steps& steps);

  /// Removes the innermost loop, for the caller to run. It has size 1 if none is left.
  Dim take_inner() { return first_ == last_ ? Dim{1, {}} : dims_[first_++]; }

  int rank() const { return last_ - first_; }
  const Dim& dim(int index) const { return dims_[first_ + index]; }

  /// The number of iterations.
  int64_t count() const {
    int64_t count = 1;
    for (int d = first_; d < last_; ++d) count *= dims_[d].size;
    return count;
  }

  /// Calls `body(offsets)` for the iterations from `begin` to `end`.
  template <class Body>
  void for_each(int64_t begin, int64_t end, const Body& body) const {
    std::array<int64_t, kMaxRank> index;
    Steps offsets{};
    int64_t rest = begin;
    for (int d = first_; d < last_; ++d) {
      index[d] = rest == 0 ? 0 : rest % dims_[d].size;
      rest = rest == 0 ? 0 : rest / dims_[d].size;
      advance(offsets, dims_[d].steps, index[d]);
    }
    for (int64_t i = begin; i < end; ++i) {
      body(std::as_const(offsets));
      for (int d = first_; d < last_; ++d) {
        advance(offsets, dims_[d].steps, 1);
        if (++index[d] < dims_[d].size) break;
        advance(offsets, dims_[d].steps, -dims_[d].size);
        index[d] = 0;
      }
    }
  }

 private:
  static void advance(Steps& offsets, const Steps& steps, int64_t count) {
    for (int i = 0; i < kMaxOperands; ++i) offsets[i] += count * steps[i];
  }

  std::array<Dim, kMaxRank> dims_;
  int first_ = 0;
  int last_ = 0;
};

/// Operands that broadcast to one shape, and the bytes that each moves along its dims.
class Walk {
 public:
  explicit Walk(const Shape& shape);

  /// Makes `x` operand `index`. Its dims line up with the last of the shape.
  void set(int index, const DenseTensor& x);
  /// Keeps operand `index` still along `dim`.
  void freeze(int index, int dim) { steps_[dim][index] = 0; }

  const Loop::Steps& steps(int dim) const { return steps_[dim]; }

  /// `dims` from innermost to outermost in memory, without those of size 1. An operand that is not broadcast decides,
  /// or failing that the earliest.
  Dims by_stride(const Dims& dims) const;

  /// `by_stride`, but with a long dim first if the innermost loop would be too short for SIMD.
  Dims for_vectors(const Dims& dims) const;

  Loop loop(const Dims& inner_to_outer) const;

 private:
  /// The first operand that moves along all of `dims`, or -1.
  int whole_operand(const Dims& dims) const;

  const Shape& shape_;
  std::array<Loop::Steps, kMaxRank> steps_;
};

/// The loops over every line along `dim` of operands whose sizes agree along the other dims.
Loop lines_of(std::initializer_list<const DenseTensor*> operands, int dim);

}  // namespace lamina::internal::backend
