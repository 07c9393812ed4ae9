#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operators.h>

#include <span>
#include <vector>

// What `interpolate` and `grid_sample` share.

namespace lamina::internal {

/// Pixels along one dim, and their shares in the result.
struct Tap {
  Tensor pixel;
  Tensor weight;
};

/// The pixels around each `position`, some of which may be outside the image.
std::vector<Tap> taps_around(const Tensor& position, bool cubic);

/// The sum of `term(tap)` over `taps`.
template <class Term>
Tensor sum_over(std::span<const Tap> taps, const Term& term) {
  Tensor total = term(taps.front());
  for (const Tap& tap : taps.subspan(1)) total += term(tap);
  return total;
}

}  // namespace lamina::internal
