#pragma once

#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/offsets.h>
#include <lamina/tensor/primitives/windows.h>

// What the window kernels share. An image is [..., channels, one dim for each window axis]. The kernels take channels
// as their vector dim, so they lay images out with channels last.
namespace lamina::internal::backend {

/// The offsets within an image, in row-major order: of its pixels, of the first tap of each window, or of the taps
/// within one.
Offsets pixel_offsets(const Tensor& image, const Windows& windows);
Offsets window_offsets(const Tensor& image, const Windows& windows);
Offsets tap_offsets(const Tensor& image, const Windows& windows);

/// A new tensor with channels last.
Tensor new_image(const Shape& shape, const Windows& windows, DType dtype);

/// `image`, copied unless it is already laid out as by `new_image`, leading dims aside.
Tensor channels_last(const Tensor& image, const Windows& windows);

/// The shape of an input of `shape` with all the padding that the windows reach.
Shape padded_shape(Shape shape, const Windows& windows);

/// `image` surrounded by `padding`, and the view of such a tensor that leaves the padding out. Spare
/// channels are a gap after each pixel.
Tensor padded(const Tensor& image, const Windows& windows, double padding, int64_t spare_channels = 0);
Tensor without_padding(const Tensor& image, const Windows& windows);

}  // namespace lamina::internal::backend
