#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>
#include <vector>

namespace lamina::internal {

class VmapLevel;

/// The numbers by which one `vmap` of the user's knows the examples of a batch, for errors and prints.
struct Numbering {
  /// The int64 number of each of `size` examples.
  Tensor numbers(int64_t size) const;

  int level;
  int64_t first;
  Tensor picked{};  ///< If this is undefined, they count up from `first`.
};

/// The examples of a batch. It has a numbering for each `vmap` that it was drawn from, outermost first.
struct Examples {
  int64_t size;
  SmallVector<Numbering, 1> numberings;
  bool are_in_branch = false;  ///< Whether they were chosen by their values.
};

/// A tensor's elements for all examples at once.
struct AllExamples {
  /// Plain, with a leading dim for each of `levels`.
  Tensor values;
  /// The levels at which the tensor is batched, outermost first.
  std::vector<VmapLevel*> levels;
};

/// Looks through every wrapper of `x`. No transform sees what is done with the values.
AllExamples all_examples(const Tensor& x);

/// `x` as the innermost capturing level sees it.
Tensor as_captured(const Tensor& x);

}  // namespace lamina::internal
