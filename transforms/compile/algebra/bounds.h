#pragma once

#include <lamina/transforms/compile/algebra/expansion.h>

// A sum from factors rounds differently from the sum as it was written. This adds the nodes that tell whether it is
// still as accurate.
namespace lamina::internal {

struct BoundedSum {
  ValueId value;
  /// Bools that broadcast to the sum, and hold where it is finite and within its bound.
  ValueId is_accurate;
  /// Whether it multiplies open values with each other, as a norm does.
  bool is_quadratic;
};

/// The result of `sum` from the factors of its open operands, or nothing if that cannot be written or bounded.
std::optional<BoundedSum> bounded_sum(Rewriter& rewriter, const Node& sum, absl::FunctionRef<bool(ValueId)> is_open);

}  // namespace lamina::internal
