#pragma once

#include <lamina/tensor/core/shape.h>

#include <array>
#include <cstdint>

// The primitives that slide a window over the last dims of an image.
namespace lamina::internal {

/// How a window slides along one dim. Output `o` sees input `o * stride + tap * dilation - before` for each of `taps`,
/// and positions outside the input are padding.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
};

using Windows = SmallVector<WindowAxis, 3>;

/// `leading`, and then one member of each axis.
inline Shape with_axes(Shape leading, const Windows& windows, int64_t WindowAxis::* size) {
  for (const WindowAxis& axis : windows) leading.push_back(axis.*size);
  return leading;
}

/// A convolution ties together an input [samples, batch, in, ...], a weight [samples, out, in / groups, ...] and an
/// output [samples, batch, out, ...]. This gives any one part from the other two, in that order: the output itself, or
/// the gradient of the input or the weight. Each sample has its own weight, which is what per-sample gradients need.
struct Convolution {
  enum Part : uint8_t { kInput, kWeight, kOutput };

  /// The part that an operand is.
  Part part_of(int operand) const { return static_cast<Part>(operand < result ? operand : operand + 1); }

  Part result;
  Windows windows;
  int64_t groups;
};

/// ([batch, channels, ...]): the largest element of each window, and the row-major number of its tap, as integers as
/// wide as the elements. The first wins a tie, and NaN always wins.
struct MaxPool {
  Windows windows;
};

/// (x) or (x, taps): the sum of each window, or just its element that `taps` names. If `transposed`, each element is
/// instead added back to those positions.
struct SumPool {
  Windows windows;
  bool transposed;
};

}  // namespace lamina::internal
