#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/convolution.h>
#include <lamina/tensor/nn/padding.h>
#include <lamina/tensor/nn/sliding.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

bool weight_fits(const Tensor& images, const Tensor& weight, int64_t groups, bool transposed) {
  if (weight.dim() != images.dim() || groups < 1 || weight.size(0) % groups != 0) return false;
  const int64_t channels = images.size(1);
  if (transposed) return weight.size(0) == channels;
  return channels % groups == 0 && weight.size(1) == channels / groups;
}

/// The weight's taps, strides and dilations. The sizes and the padding are left for the caller.
Windows windows_of(const Tensor& images, const Tensor& weight, const Shape& stride, const Shape& dilation,
                   int64_t groups, bool transposed) {
  const int axes = images.dim() - 2;
  if (!weight_fits(images, weight, groups, transposed))
    fail("a weight of shape ", weight.shape(), " in ", groups, " groups does not fit images of shape ",
         without_dim(images.shape(), 0), ".");
  check_shape({weight.size(1), groups});
  const Shape taps = for_each_axis({weight.shape().begin() + 2, weight.shape().end()}, axes, "the kernel's size", 1);
  const Shape strides = for_each_axis(stride, axes, "stride", 1);
  const Shape dilations = for_each_axis(dilation, axes, "dilation", 1);
  Windows windows;
  for (int i = 0; i < axes; ++i)
    windows.push_back(
        {.input = 0, .output = 0, .taps = taps[i], .stride = strides[i], .dilation = dilations[i], .before = 0});
  return windows;
}

/// Runs `convolution` on a batch of `images` that came from `x`, and adds the bias.
Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& images, const Tensor& weight,
                const std::optional<Tensor>& bias) {
  const DType dtype = inexact(promote_types(x.dtype(), weight.dtype()));
  const Tensor data = unsqueeze(images.to(dtype), 0);
  const Tensor kernel = unsqueeze(weight.to(dtype), 0);
  Tensor y = convolution.result == Convolution::kOutput ? apply_primitive(convolution, data, kernel)
                                                        : apply_primitive(convolution, kernel, data);
  y = reshape(y, {y.shape().end() - x.dim(), y.shape().end()});
  if (!bias) return y;
  const int rank = static_cast<int>(convolution.windows.size()) + 1;
  if (bias->shape() != Shape{y.size(-rank)})
    fail("needs a bias for each of ", y.size(-rank), " channels, but got shape ", bias->shape(), ".");
  return std::move(y) + along_dim(*bias, 0, rank);
}

Tensor conv(const char* name, int axes, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
            const ConvOptions& options) {
  const Call call(name);
  LAMINA_WIDEN_HALVES(conv, name, axes, x, weight, bias, options);
  Tensor images = as_image_batch(x, axes);
  Windows windows = windows_of(images, weight, options.stride, options.dilation, options.groups, /*transposed=*/false);
  const Shape padding = for_each_axis(options.padding.sizes(), axes, "padding", 0);
  Shape amounts;
  for (int i = axes - 1; i >= 0; --i) {
    WindowAxis& axis = windows[i];
    if (options.padding.is_same() && axis.stride != 1)
      fail("kSame padding needs a stride of 1, but got ", options.stride, ".");
    const int64_t total = options.padding.is_same() ? extent_of(axis) - 1 : 2 * padding[i];
    axis.input = images.size(2 + i);
    axis.before = total / 2;
    count_windows(axis, total - axis.before, /*ceil_mode=*/false);
    if (options.padding_mode == kZeros) continue;
    amounts = joined(amounts, {axis.before, total - axis.before});
    axis.input += total;
    axis.before = 0;
  }
  if (!amounts.empty()) images = pad(images, amounts, {.mode = PadMode::parse(to_string(options.padding_mode))});
  return convolve({Convolution::kOutput, windows, options.groups}, x, images, weight, bias);
}

Tensor conv_transpose(const char* name, int axes, const Tensor& x, const Tensor& weight,
                      const std::optional<Tensor>& bias, const ConvTransposeOptions& options) {
  const Call call(name);
  LAMINA_WIDEN_HALVES(conv_transpose, name, axes, x, weight, bias, options);
  const Tensor images = as_image_batch(x, axes);
  Windows windows = windows_of(images, weight, options.stride, options.dilation, options.groups, /*transposed=*/true);
  const Shape padding = for_each_axis(options.padding, axes, "padding", 0);
  const Shape extra = for_each_axis(options.output_padding, axes, "output_padding", 0);
  for (int i = 0; i < axes; ++i) {
    WindowAxis& axis = windows[i];
    if (extra[i] >= std::max(axis.stride, axis.dilation))
      fail("output_padding must be less than the stride or the dilation, but is ", options.output_padding, ".");
    axis.output = images.size(2 + i);
    check_shape({axis.output, axis.stride});
    axis.before = padding[i];
    axis.input = (axis.output - 1) * axis.stride + extent_of(axis) + extra[i] - 2 * padding[i];
    if (axis.output == 0 || axis.input < 1)
      fail("padding ", options.padding, " leaves nothing of an input of shape ", x.shape(), ".");
  }
  return convolve({Convolution::kInput, windows, options.groups}, x, images, weight, bias);
}

}  // namespace

#define LAMINA_DEFINE(axes)                                                                                \
  Tensor conv##axes##d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,           \
                       const ConvOptions& options) {                                                       \
    return conv("conv" #axes "d", axes, x, weight, bias, options);                                         \
  }                                                                                                        \
  Tensor conv_transpose##axes##d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias, \
                                 const ConvTransposeOptions& options) {                                    \
    return conv_transpose("conv_transpose" #axes "d", axes, x, weight, bias, options);                     \
  }
LAMINA_DEFINE(1)
LAMINA_DEFINE(2)
LAMINA_DEFINE(3)
#undef LAMINA_DEFINE

}  // namespace lamina
