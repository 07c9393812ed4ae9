#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/pooling.h>
#include <lamina/tensor/nn/sliding.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

Windows windows_of(const Tensor& images, const Shape& kernel_size, const MaxPoolOptions& options) {
  check_floating(images);
  const int axes = images.dim() - 2;
  const Shape taps = for_each_axis(kernel_size, axes, "kernel_size", 1);
  check_shape(taps);
  // The kernel numbers the taps of float32 images in 32 bits.
  if (numel_of(taps) > INT32_MAX)
    fail("a window can have at most 2^31 - 1 elements, but kernel_size is ", kernel_size, ".");
  const Shape stride = options.stride.empty() ? taps : for_each_axis(options.stride, axes, "stride", 1);
  const Shape padding = for_each_axis(options.padding, axes, "padding", 0);
  const Shape dilation = for_each_axis(options.dilation, axes, "dilation", 1);
  Windows windows;
  for (int i = 0; i < axes; ++i) {
    if (2 * padding[i] > taps[i])
      fail("padding ", options.padding, " is more than half of kernel_size ", kernel_size, ".");
    windows.push_back({.input = images.size(2 + i),
                       .output = 0,
                       .taps = taps[i],
                       .stride = stride[i],
                       .dilation = dilation[i],
                       .before = padding[i]});
    count_windows(windows.back(), padding[i], options.ceil_mode);
  }
  return windows;
}

/// Where each window starts along axis `i`, shaped to broadcast against the result.
Tensor window_starts(const Windows& windows, int i) {
  return along_dim(arange(windows[i].output, kInt64) * windows[i].stride - windows[i].before, i,
                   static_cast<int>(windows.size()));
}

/// The row-major positions in the input of each window's chosen tap.
Tensor positions_of(Tensor taps, const Windows& windows) {
  Tensor positions = zeros({}, kInt64);
  int64_t stride = 1;
  for (int i = static_cast<int>(windows.size()) - 1; i >= 0; --i) {
    const Tensor along = window_starts(windows, i) + remainder(taps, windows[i].taps) * windows[i].dilation;
    // Padding is chosen only where the window holds nothing above -inf, and then its first real tap is as good.
    positions += where(along < 0, remainder(along, windows[i].dilation), along) * stride;
    taps = floor_divide(taps, windows[i].taps);
    stride *= windows[i].input;
  }
  return positions;
}

ValuesAndIndices max_pool(const char* name, int axes, const Tensor& x, const Shape& kernel_size,
                          const MaxPoolOptions& options, bool with_indices) {
  const Call call(name);
  std::array images = {as_image_batch(x, axes)};
  const MaxPool pool{windows_of(images[0], kernel_size, options)};
  const TensorList results = dispatch(pool, images);
  return {like_images(results[0], x),
          with_indices ? like_images(positions_of(results[1].to(kInt64), pool.windows), x) : Tensor()};
}

Tensor avg_pool(const char* name, int axes, const Tensor& x, const Shape& kernel_size, const AvgPoolOptions& options) {
  const Call call(name);
  LAMINA_WIDEN_HALVES(avg_pool, name, axes, x, kernel_size, options);
  if (options.divisor_override == 0) fail("divisor_override cannot be 0.");
  const Tensor images = as_image_batch(x, axes);
  const Windows windows = windows_of(
      images, kernel_size, {.stride = options.stride, .padding = options.padding, .ceil_mode = options.ceil_mode});
  Tensor divisor = full({}, options.divisor_override.value_or(1), kInt64);
  for (int i = 0; i < axes && !options.divisor_override; ++i) {
    const int64_t margin = options.count_include_pad ? windows[i].before : 0;
    const Tensor starts = window_starts(windows, i);
    divisor *= minimum(starts + windows[i].taps, windows[i].input + margin) - maximum(starts, -margin);
  }
  return like_images(apply_primitive(SumPool{windows, /*transposed=*/false}, images) / divisor, x);
}

Tensor adaptive_avg_pool(const char* name, int axes, const Tensor& x, const Shape& output_size) {
  const Call call(name);
  LAMINA_WIDEN_HALVES(adaptive_avg_pool, name, axes, x, output_size);
  Tensor images = as_image_batch(x, axes);
  check_floating(images);
  const Shape sizes = for_each_axis(output_size, axes, "output_size", 1);
  check_shape(joined({images.size(0), images.size(1)}, sizes));
  // A box's average is the average along each dim in turn.
  for (int dim = 2; dim < images.dim(); ++dim) {
    const int64_t input = images.size(dim);
    const int64_t output = sizes[dim - 2];
    if (input == 0) fail("there is nothing to average in shape ", x.shape(), ".");
    if (input % output == 0) {
      images = mean(unflatten(images, dim, {output, input / output}), dim + 1);
      continue;
    }
    // Windows differ in length, so the shorter ones skip their last taps.
    const int64_t longest = (input + output - 1) / output + 1;
    check_shape({input, output});
    const Tensor windows = unsqueeze(arange(output, kInt64), 1);
    const Tensor starts = floor_divide(windows * input, output);
    const Tensor ends = floor_divide((windows + 1) * input + output - 1, output);
    const Tensor taps = starts + arange(longest, kInt64);
    const Gather gather{dim, {.skipped = {.enabled = true, .value = -1}}};
    const Tensor terms = apply_primitive(gather, images, along_dim(where(taps < ends, taps, -1), dim, images.dim()));
    images = sum(unflatten(terms, dim, taps.shape()), dim + 1) / along_dim(ends - starts, dim, images.dim());
  }
  return like_images(images, x);
}

}  // namespace

#define LAMINA_DEFINE(axes)                                                                                   \
  Tensor max_pool##axes##d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options) {        \
    return max_pool("max_pool" #axes "d", axes, x, kernel_size, options, /*with_indices=*/false).values;      \
  }                                                                                                           \
  ValuesAndIndices max_pool##axes##d_with_indices(const Tensor& x, const Shape& kernel_size,                  \
                                                  const MaxPoolOptions& options) {                            \
    return max_pool("max_pool" #axes "d_with_indices", axes, x, kernel_size, options, /*with_indices=*/true); \
  }                                                                                                           \
  Tensor avg_pool##axes##d(const Tensor& x, const Shape& kernel_size, const AvgPoolOptions& options) {        \
    return avg_pool("avg_pool" #axes "d", axes, x, kernel_size, options);                                     \
  }                                                                                                           \
  Tensor adaptive_avg_pool##axes##d(const Tensor& x, const Shape& output_size) {                              \
    return adaptive_avg_pool("adaptive_avg_pool" #axes "d", axes, x, output_size);                            \
  }
LAMINA_DEFINE(1)
LAMINA_DEFINE(2)
LAMINA_DEFINE(3)
#undef LAMINA_DEFINE

}  // namespace lamina
