#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels/images.h>

namespace lamina::internal::backend {
namespace {

int first_axis(const Shape& shape, const Windows& windows) { return rank_of(shape) - static_cast<int>(windows.size()); }

Strides channels_last_strides(const Shape& shape, const Windows& windows) {
  return packed_strides(shape, innermost(first_axis(shape, windows) - 1, rank_of(shape)));
}

/// `extent(axis, size)` gives a count of positions along an axis, and the distance between them.
template <class Extent>
Offsets grid_offsets(const Tensor& image, const Windows& windows, const Extent& extent) {
  Offsets offsets = {0};
  int dim = first_axis(image.shape(), windows);
  for (const WindowAxis& axis : windows) {
    const auto [count, step] = extent(axis, image.shape()[dim]);
    offsets = refined(offsets, count, step * dense(image).strides()[dim++]);
  }
  return offsets;
}

}  // namespace

Offsets pixel_offsets(const Tensor& image, const Windows& windows) {
  return grid_offsets(image, windows, [](const WindowAxis& /*axis*/, int64_t size) { return std::pair(size, 1); });
}

Offsets window_offsets(const Tensor& image, const Windows& windows) {
  return grid_offsets(image, windows,
                      [](const WindowAxis& axis, int64_t /*size*/) { return std::pair(axis.output, axis.stride); });
}

Offsets tap_offsets(const Tensor& image, const Windows& windows) {
  return grid_offsets(image, windows,
                      [](const WindowAxis& axis, int64_t /*size*/) { return std::pair(axis.taps, axis.dilation); });
}

Tensor new_image(const Shape& shape, const Windows& windows, DType dtype) {
  return uninitialized(shape, channels_last_strides(shape, windows), dtype);
}

Tensor channels_last(const Tensor& image, const Windows& windows) {
  const Strides wanted = channels_last_strides(image.shape(), windows);
  for (int dim = first_axis(image.shape(), windows) - 1; dim < image.dim(); ++dim) {
    if (image.shape()[dim] == 1 || dense(image).strides()[dim] == wanted[dim]) continue;
    Tensor copy = new_image(image.shape(), windows, image.dtype());
    copy_into(copy, image);
    return copy;
  }
  return image;
}

Shape padded_shape(Shape shape, const Windows& windows) {
  int dim = first_axis(shape, windows);
  for (const WindowAxis& axis : windows) {
    shape[dim++] =
        std::max(axis.before + axis.input, (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1);
  }
  return shape;
}

Tensor padded(const Tensor& image, const Windows& windows, double padding, int64_t spare_channels) {
  const Shape shape = padded_shape(image.shape(), windows);
  if (shape == image.shape()) return image;
  const int channels = first_axis(shape, windows) - 1;
  const Tensor whole = new_image(with_size(shape, channels, shape[channels] + spare_channels), windows, image.dtype());
  copy_into(whole, filled({}, padding, image.dtype()));
  Tensor result = dense(whole).view(shape, dense(whole).strides());
  copy_into(without_padding(result, windows), image);
  return result;
}

Tensor without_padding(const Tensor& image, const Windows& windows) {
  Shape shape = image.shape();
  int64_t offset = 0;
  int dim = first_axis(shape, windows);
  for (const WindowAxis& axis : windows) {
    offset += axis.before * dense(image).strides()[dim];
    shape[dim++] = axis.input;
  }
  return dense(image).view(shape, dense(image).strides(), offset);
}

}  // namespace lamina::internal::backend
