// Each part of a convolution is a matrix product that reads patches in place, one image at a time while it is in cache.
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/images.h>
#include <lamina/tensor/cpu/kernels.h>
#include <lamina/tensor/cpu/map.h>
#include <lamina/tensor/cpu/parallel.h>
#include <lamina/tensor/cpu/simd/indirect_gemm.h>

#include <cstring>

namespace lamina::internal::cpu {
namespace {

constexpr int kSamples = 0;
constexpr int kBatch = 1;
constexpr int kChannels = 2;
// The dims of a weight.
constexpr int kOutChannels = 1;
constexpr int kInChannels = 2;

/// Multiply-adds that take as long as one element of simple work.
constexpr int64_t kProductsPerElement = 8;

int64_t stride(const Tensor& x, int dim) { return dense(x).strides()[dim]; }

/// The address of x[sample, i, j], plus `offset` elements.
std::byte* at(const Tensor& x, int64_t sample, int64_t i, int64_t j, int64_t offset = 0) {
  const int64_t elements = sample * stride(x, 0) + i * stride(x, 1) + j * stride(x, 2) + offset;
  return dense(x).bytes() + elements * static_cast<int64_t>(element_size(x.dtype()));
}

/// The dims of a weight from the inside out, as a matrix with a row for each tap and input channel and a column for
/// each output channel, or as the transpose of that.
Dims weight_order(int rank, bool transposed) {
  Dims order = {kInChannels};
  for (int dim = rank - 1; dim > kInChannels; --dim) order.push_back(dim);
  order.insert(transposed ? order.end() : order.begin(), kOutChannels);
  order.push_back(kSamples);
  return order;
}

/// A weight that all samples share is packed only once.
Tensor packed_weight(const Tensor& weight, bool transposed) {
  const Dims order = weight_order(weight.dim(), transposed);
  if (stride(weight, kSamples) != 0) return repacked(weight, order);
  const Tensor one =
      repacked(dense(weight).view(with_size(weight.shape(), kSamples, 1), dense(weight).strides()), order);
  return dense(one).view(weight.shape(), with_size(dense(one).strides(), kSamples, 0));
}

/// The offsets of a patch's elements within one group, in the order of a packed weight's rows.
Offsets patch_offsets(const Tensor& input, const Convolution& p) {
  return refined(tap_offsets(input, p.windows), input.size(kChannels) / p.groups, stride(input, kChannels));
}

Tensor output_of(const Tensor& unpadded, const Tensor& any_weight, const Convolution& p, const TensorType& result) {
  const Tensor input = padded(unpadded, p.windows, 0);
  const Tensor weight = packed_weight(any_weight, /*transposed=*/false);
  Tensor output = new_image(result.shape, p.windows, result.dtype);
  const Offsets windows = window_offsets(input, p.windows);
  const Offsets patch = patch_offsets(input, p);
  const Offsets pixels = pixel_offsets(output, p.windows);
  const int64_t batch = input.size(kBatch);
  const int64_t outs = weight.size(kOutChannels) / p.groups;
  const int64_t count = std::ssize(pixels);

  // Threads share out pixels, so that one large image is split too.
  const int64_t pixel_cost = ceil_div(std::ssize(patch) * weight.size(kOutChannels), kProductsPerElement);
  parallel_for(input.size(kSamples) * batch * count, pixel_cost, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin / count; image * count < end; ++image) {
      const int64_t first = std::max<int64_t>(begin - image * count, 0);
      const int64_t last = std::min(end - image * count, count);
      for (int64_t group = 0; group < p.groups; ++group) {
        multiply({.a = at(input, image / batch, image % batch, group * weight.size(kInChannels)),
                  .a_rows = std::span(windows).subspan(first, last - first),
                  .a_columns = patch,
                  .b = at(weight, image / batch, group * outs, 0),
                  .b_stride = weight.size(kOutChannels),
                  .c = at(output, image / batch, image % batch, group * outs),
                  .c_rows = &pixels[first],
                  .width = outs,
                  .accumulate = false},
                 result.dtype);
      }
    }
  });
  return output;
}

Tensor input_gradient(const Tensor& any_weight, const Tensor& output, const Convolution& p, const TensorType& result) {
  const Tensor weight = packed_weight(any_weight, /*transposed=*/true);
  const Tensor input = new_image(padded_shape(result.shape, p.windows), p.windows, result.dtype);
  const int64_t batch = input.size(kBatch);
  const int64_t ins = weight.size(kInChannels);
  const int64_t outs = weight.size(kOutChannels) / p.groups;
  const Offsets pixels = pixel_offsets(output, p.windows);
  const Offsets channels = refined({0}, outs, stride(output, kChannels));
  const Offsets windows = window_offsets(input, p.windows);
  const Offsets taps = tap_offsets(input, p.windows);
  // Taps that are neighbours in memory make one wider product.
  const int64_t run = p.groups == 1 && p.windows.back().dilation == 1 ? p.windows.back().taps : 1;

  const int64_t image_cost =
      ceil_div(std::ssize(pixels) * std::ssize(taps) * ins * weight.size(kOutChannels), kProductsPerElement);
  parallel_for(input.size(kSamples) * batch, image_cost, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      const int64_t sample = image / batch;
      std::memset(at(input, sample, image % batch, 0), 0, stride(input, kBatch) * element_size(result.dtype));
      for (int64_t group = 0; group < p.groups; ++group) {
        for (int64_t tap = 0; tap < std::ssize(taps); tap += run) {
          multiply({.a = at(output, sample, image % batch, group * outs),
                    .a_rows = pixels,
                    .a_columns = channels,
                    .b = at(weight, sample, group * outs, 0, tap * ins),
                    .b_stride = stride(weight, kOutChannels),
                    .c = at(input, sample, image % batch, group * ins, taps[tap]),
                    .c_rows = windows.data(),
                    .width = run * ins,
                    .accumulate = true},
                   result.dtype);
        }
      }
    }
  });
  return without_padding(input, p.windows);
}

Tensor weight_gradient(const Tensor& unpadded, const Tensor& any_output, const Convolution& p,
                       const TensorType& result) {
  const Tensor input = padded(unpadded, p.windows, 0);
  const Tensor output = channels_last(any_output, p.windows);
  const Offsets windows = window_offsets(input, p.windows);
  const Offsets patch = patch_offsets(input, p);
  const Offsets rows = refined({0}, std::ssize(patch), result.shape[kOutChannels]);
  const int64_t samples = input.size(kSamples);
  const int64_t batch = input.size(kBatch);
  const int64_t outs = result.shape[kOutChannels] / p.groups;

  // With few samples, threads sum parts of the batch apart, and the parts are then added up.
  const int64_t image_cost =
      ceil_div(std::ssize(windows) * std::ssize(patch) * result.shape[kOutChannels], kProductsPerElement);
  const int64_t parts =
      std::clamp<int64_t>(get_num_threads() / samples, 1, std::min(batch, 1 + batch * image_cost / kGrain));
  std::vector<Tensor> sums(parts);
  const Strides strides = packed_strides(result.shape, weight_order(input.dim(), /*transposed=*/false));
  for (Tensor& sum : sums) sum = uninitialized(result.shape, strides, result.dtype);

  parallel_for(samples * parts, image_cost * ceil_div(batch, parts), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t sample = task / parts;
      const int64_t first = batch * (task % parts) / parts;
      for (int64_t image = first; image < batch * (task % parts + 1) / parts; ++image) {
        for (int64_t group = 0; group < p.groups; ++group) {
          multiply({.a = at(input, sample, image, group * result.shape[kInChannels]),
                    .a_rows = patch,
                    .a_columns = windows,
                    .b = at(output, sample, image, group * outs),
                    .b_stride = result.shape[kOutChannels],
                    .c = at(sums[task % parts], sample, group * outs, 0),
                    .c_rows = rows.data(),
                    .width = outs,
                    .accumulate = image > first},
                   result.dtype);
        }
      }
    }
  });
  for (int64_t part = 1; part < parts; ++part) {
    map_into(sums[0], binary_kernel(Binary::kAdd, result.dtype), std::array{sums[0], sums[part]});
  }
  return sums[0];
}

}  // namespace

TensorList kernel(const Convolution& p, std::span<Tensor> operands, ResultTypes&& results) {
  const TensorType& result = results[0];
  if (operands[0].numel() == 0 || operands[1].numel() == 0 || numel_of(result.shape) == 0)
    return filled(result.shape, 0, result.dtype);
  constexpr std::array kParts = {input_gradient, weight_gradient, output_of};
  return kParts[p.result](operands[0], operands[1], p, result);
}

}  // namespace lamina::internal::cpu
