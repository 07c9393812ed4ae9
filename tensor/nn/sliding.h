#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/windows.h>

// What convolution, pooling and resampling share.
namespace lamina::internal {

/// An option with an entry for each of `axes`, or one for all, that must be at least `lowest`.
Shape for_each_axis(const Shape& given, int axes, const char* name, int64_t lowest);

/// `x`, one image or a batch of them with `axes` spatial dims, as a batch.
Tensor as_image_batch(const Tensor& x, int axes);

/// `as_image_batch`, for images that have a pixel to read.
Tensor nonempty_images(const Tensor& x, int axes);

/// `batch` without its batch dim, if `x` had none.
Tensor like_images(const Tensor& batch, const Tensor& x);

/// The span from a window's first tap to its last.
inline int64_t extent_of(const WindowAxis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

/// Sets `axis.output` to the number of windows that fit with `after` more padding. With `ceil_mode` a last one may hang
/// over the end, as long as it starts before that padding.
void count_windows(WindowAxis& axis, int64_t after, bool ceil_mode);

}  // namespace lamina::internal
