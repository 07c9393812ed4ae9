#pragma once

#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/primitive.h>

#include <absl/functional/function_ref.h>

#include <span>

// What the forward and reverse rules of `Scan` share.
namespace lamina::internal {

/// The steps of a scan that have not been taken yet. Steps that change which carries have a derivative are peeled off
/// one by one. Filling in zeros instead would give NaN where a slope is infinite, as that of sqrt is at a carry of 0.
struct RemainingSteps {
  /// Takes the step at one end, and gives its row.
  int64_t take(bool is_lowest) {
    --range.length;
    return is_lowest ? range.start++ : range.start + range.length;
  }

  Range range;
};

/// `list` with `change` applied to each defined sequence among them.
inline Tensors with_sequences(const Scan& p, Tensors list, absl::FunctionRef<Tensor(const Tensor&)> change) {
  for (Tensor& x : std::span(list).subspan(p.carries, p.sequences)) {
    if (x.defined()) x = change(x);
  }
  return list;
}

inline Tensor steps_of(const Tensor& x, const Range& range) { return narrow(x, 0, range.start, range.length); }

}  // namespace lamina::internal
