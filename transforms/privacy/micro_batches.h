#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lamina::internal {

/// Some of a sample, padded to one of a few shapes, so that a few compiled plans serve for all steps.
struct MicroBatch {
  Tensor examples;  ///< Their indices, as [units, examples of each]. Padding repeats a real one.
  Tensor weights;   ///< Alike. A unit's add up to 1, and those of padding are 0.
};

/// What is sampled and clipped as one: each example, or all of each user's.
class Units {
 public:
  Units(int64_t examples, const std::optional<Tensor>& groups);

  int64_t count() const { return count_; }

  /// Each has about `examples_at_once` examples, or one unit that has more.
  std::vector<MicroBatch> micro_batches(std::span<const int64_t> units, int64_t examples_at_once) const;

 private:
  int64_t size_of(int64_t unit) const { return starts_.empty() ? 1 : starts_[unit + 1] - starts_[unit]; }
  int64_t example_of(int64_t unit, int64_t number) const {
    return starts_.empty() ? unit : by_group_[starts_[unit] + number];
  }
  MicroBatch padded(std::span<const int64_t> units, int64_t rows, int64_t width) const;

  int64_t count_;
  std::vector<int64_t> by_group_;
  std::vector<int64_t> starts_;  // Of each group in `by_group_`, and then its end. It is empty without groups.
};

}  // namespace lamina::internal
