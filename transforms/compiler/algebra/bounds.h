#pragma once

#include <lamina/transforms/compiler/algebra/expansion.h>

// A sum from factors rounds differently from the sum as it was written. This adds the nodes that tell whether it is
// still as accurate.
namespace lamina::internal {

struct BoundedSum {
  ValueId value;
  /// Bools that broadcast to the sum, and hold where it is finite and within its bound.
  ValueId is_accurate;
  /// Whether it multiplies open values with each other, as a norm does.
  bool is_quadratic;
  /// Whether it can differ greatly from the sum as written, where the rounding of that is all that is left.
  bool may_cancel;
};

/// The result of `sum` from the factors of its open operands, or nothing if that cannot be written or bounded.
/// With `examples_are_checked`, the caller deals with the terms of the sum that cancel within themselves.
std::optional<BoundedSum> bounded_sum(Rewriter& rewriter, const Node& sum, absl::FunctionRef<bool(ValueId)> is_open,
                                      bool examples_are_checked);

}  // namespace lamina::internal
