#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/sliding.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

Shape for_each_axis(const Shape& given, int axes, const char* name, int64_t lowest) {
  // Small enough that no size computed from these overflows.
  constexpr int64_t kHighest = INT32_MAX;
  if (given.size() != 1 && rank_of(given) != axes) fail(name, " needs one entry or ", axes, ", but is ", given, ".");
  if (std::ranges::min(given) < lowest || std::ranges::max(given) > kHighest) {
    fail(name, " must be from ", lowest, " to ", kHighest, ", but is ", given, ".");
  }
  Shape each = given;
  each.resize(axes, given[0]);
  return each;
}

Tensor as_image_batch(const Tensor& x, int axes) {
  if (x.dim() != axes + 1 && x.dim() != axes + 2) {
    fail("needs an input of ", axes + 1, " dims, or ", axes + 2, " for a batch, but got shape ", x.shape(), ".");
  }
  return x.dim() == axes + 1 ? unsqueeze(x, 0) : x;
}

Tensor nonempty_images(const Tensor& x, int axes) {
  Tensor images = as_image_batch(x, axes);
  for (int dim = 2; dim < images.dim(); ++dim) {
    if (images.size(dim) == 0) fail("there are no pixels to read in shape ", x.shape(), ".");
  }
  return images;
}

Tensor like_images(const Tensor& batch, const Tensor& x) { return batch.dim() == x.dim() ? batch : squeeze(batch, 0); }

void count_windows(WindowAxis& axis, int64_t after, bool ceil_mode) {
  const int64_t room = axis.before + axis.input + after - extent_of(axis) + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0 || axis.input == 0) {
    fail("a window that spans ", extent_of(axis), " does not fit a dim of size ", axis.input, " with padding ",
         axis.before, ".");
  }
  axis.output = room / axis.stride + 1;
  if (ceil_mode && (axis.output - 1) * axis.stride >= axis.before + axis.input) --axis.output;
}

}  // namespace lamina::internal
