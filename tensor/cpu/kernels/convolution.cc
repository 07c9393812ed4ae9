// Each part of a convolution is a matrix product that reads patches in place, a few hundred pixels at a time while they
// are in cache.
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/kernels/channel_groups.h>
#include <lamina/tensor/cpu/kernels/images.h>
#include <lamina/tensor/cpu/kernels/output_pixels.h>
#include <lamina/tensor/cpu/map.h>
#include <lamina/tensor/cpu/simd/indirect_gemm.h>

#include <cstring>
#include <optional>

namespace lamina::internal::backend {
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

/// On a small image, much of the work is on the padding. With enough channels, a product for each tap leaves that out.
std::optional<TapsInside> taps_if_apart(const Convolution& p, const ChannelGroups& groups) {
  constexpr int64_t kFewestChannels = 128;
  constexpr double kLeastWaste = 0.05;
  if (std::min(groups.ins(), groups.outs()) < kFewestChannels || TapsInside::wasted_share(p.windows) < kLeastWaste)
    return std::nullopt;
  return TapsInside(p.windows);
}

/// The dims of a weight from the inside out: `inner`, the taps, and then `outer`.
Dims weight_order(int rank, Dims inner, const Dims& outer) {
  for (int dim = rank - 1; dim > kInChannels; --dim) inner.push_back(dim);
  for (const int dim : outer) inner.push_back(dim);
  inner.push_back(kSamples);
  return inner;
}

/// As a matrix with a row for each tap and input channel, and a column for each output channel.
Dims by_patches(int rank) { return weight_order(rank, {kOutChannels, kInChannels}, {}); }

/// A weight that all samples share is packed only once.
Tensor packed_weight(const Tensor& weight, const ChannelGroups& groups, const Dims& order) {
  const bool shared = stride(weight, kSamples) == 0;
  const Tensor own =
      shared ? dense(weight).view(with_size(weight.shape(), kSamples, 1), dense(weight).strides()) : weight;
  const Tensor packed = repacked(groups.arranged(own, kOutChannels), order);
  return shared ? dense(packed).view(weight.shape(), with_size(dense(packed).strides(), kSamples, 0)) : packed;
}

Tensor padded_input(const Tensor& input, const Convolution& p, const ChannelGroups& groups) {
  if (groups.are_lanes()) return channels_last(padded(groups.arranged(input, kChannels), p.windows, 0), p.windows);
  // Pixels that lie a large power of two apart would compete for a few places in the cache.
  const int64_t spare_channels = input.size(kChannels) % 64 == 0 ? 16 : 0;
  return padded(groups.arranged(input, kChannels), p.windows, 0, spare_channels);
}

/// The offsets of a patch's elements within one group, in the order of a packed weight's rows.
Offsets patch_offsets(const Tensor& input, const Convolution& p, const ChannelGroups& groups) {
  return refined(tap_offsets(input, p.windows), groups.ins(), groups.channel_step() * stride(input, kChannels));
}

Tensor output_of(const Tensor& any_input, const Tensor& any_weight, const Convolution& p, const TensorType& result) {
  const ChannelGroups groups(p.groups, any_input.size(kChannels), result.shape[kChannels]);
  const Tensor input = padded_input(any_input, p, groups);
  const std::optional<TapsInside> apart = taps_if_apart(p, groups);
  // Products for single taps take any order of the rows, and this one is the quickest to get from the usual layout.
  const Dims order = apart ? weight_order(input.dim(), {kOutChannels}, {kInChannels}) : by_patches(input.dim());
  const Tensor weight = packed_weight(any_weight, groups, order);
  const Tensor output = new_image(result.shape, p.windows, result.dtype);
  const OutputPixels all(output, p.windows);
  const Offsets windows = all.table(window_offsets(input, p.windows), input);
  const Offsets pixels = all.table(pixel_offsets(output, p.windows), output);
  const Offsets patch = patch_offsets(input, p, groups);
  const ChannelGroups::Products products = groups.to_outs();

  const auto product_for = [&](const PixelRun& run, int64_t i) {
    return IndirectGemm{.a = at(input, run.sample, run.image, i * products.source_step),
                        .a_rows = run.of(windows),
                        .a_columns = patch,
                        .b = at(weight, run.sample, i * products.width, 0),
                        .b_stride = weight.size(kOutChannels),
                        .c = at(output, run.sample, run.image, i * products.width),
                        .c_rows = &pixels[run.first],
                        .width = products.width,
                        .accumulate = false,
                        .lanewise = groups.are_lanes()};
  };
  const auto add_tap = [&](const PixelRun& run, int64_t tap, const Offsets& own_windows, const Offsets& own_pixels) {
    for (int64_t i = 0; i < products.count; ++i) {
      IndirectGemm product = product_for(run, i);
      product.a_rows = own_windows;
      product.a_columns = std::span(patch).subspan(tap * groups.ins(), groups.ins());
      product.b = at(weight, run.sample, i * products.width, 0, tap * weight.size(kOutChannels));
      product.b_stride = stride(weight, kInChannels);
      product.c_rows = own_pixels.data();
      product.accumulate = true;
      multiply(product, result.dtype);
    }
  };

  const int64_t pixel_cost = ceil_div(std::ssize(patch) * weight.size(kOutChannels), kProductsPerElement);
  parallel_for(input.size(kSamples) * all.per_sample(), pixel_cost, [&](int64_t begin, int64_t end) {
    all.for_each_run(begin, end, [&](const PixelRun& run) {
      if (apart) {
        const int64_t outs = output.size(kChannels);
        std::memset(at(output, run.sample, run.image, 0, run.first * outs), 0,
                    run.count * outs * element_size(result.dtype));
        for (int64_t tap = 0; tap < std::ssize(patch) / groups.ins(); ++tap)
          add_tap(run, tap, apart->of(windows, run, tap), apart->of(pixels, run, tap));
        return;
      }
      for (int64_t i = 0; i < products.count; ++i) multiply(product_for(run, i), result.dtype);
    });
  });
  return groups.restored(output, kChannels);
}

/// Calls `add(begin, end)` on all output pixels, with no two threads at work on windows that overlap.
template <class Add>
void in_separate_bands(const OutputPixels& all, int64_t images, const WindowAxis& axis, int64_t cost, const Add& add) {
  const int64_t overlapping_rows = ceil_div((axis.taps - 1) * axis.dilation + 1, axis.stride);
  const int64_t bands = std::clamp<int64_t>(axis.output / overlapping_rows, 1, int64_t{2} * get_num_threads());
  const auto start_of = [&](int64_t band) { return axis.output * band / bands * (all.per_image() / axis.output); };
  for (const int64_t parity : {0, 1}) {
    const int64_t count = (bands + 1 - parity) / 2;
    parallel_for(images * count, cost * all.per_image() / bands, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task / count * all.per_image();
        const int64_t band = task % count * 2 + parity;
        add(first + start_of(band), first + start_of(band + 1));
      }
    });
  }
}

Tensor input_gradient(const Tensor& any_weight, const Tensor& any_output, const Convolution& p,
                      const TensorType& result) {
  const ChannelGroups groups(p.groups, result.shape[kChannels], any_output.size(kChannels));
  const bool lanewise = groups.are_lanes();
  const Tensor weight = packed_weight(
      any_weight, groups,
      lanewise ? by_patches(any_weight.dim()) : weight_order(any_weight.dim(), {kInChannels}, {kOutChannels}));
  const Tensor output = lanewise ? channels_last(groups.arranged(any_output, kChannels), p.windows) : any_output;
  const Tensor input = new_image(padded_shape(result.shape, p.windows), p.windows, result.dtype);
  const OutputPixels all(output, p.windows);
  const Offsets pixels = all.table(pixel_offsets(output, p.windows), output);
  const Offsets windows = all.table(window_offsets(input, p.windows), input);
  const Offsets channels = refined({0}, groups.outs(), groups.channel_step() * stride(output, kChannels));
  const Offsets taps = tap_offsets(input, p.windows);
  const ChannelGroups::Products products = groups.to_ins();
  const std::optional<TapsInside> apart = taps_if_apart(p, groups);
  // Taps that are neighbours in memory make one wider product.
  const int64_t joined = !apart && p.groups == 1 && p.windows.back().dilation == 1 ? p.windows.back().taps : 1;
  const int64_t tap_step = groups.ins() * (lanewise ? weight.size(kOutChannels) : 1);

  const auto add_tap = [&](const PixelRun& run, int64_t tap, std::span<const int64_t> own_windows,
                           std::span<const int64_t> own_pixels) {
    for (int64_t i = 0; i < products.count; ++i) {
      multiply({.a = at(output, run.sample, run.image, i * products.source_step),
                .a_rows = own_pixels,
                .a_columns = channels,
                .b = at(weight, run.sample, i * products.source_step, lanewise ? i : 0, tap * tap_step),
                .b_stride = groups.channel_step() * stride(weight, kOutChannels),
                .c = at(input, run.sample, run.image, i * products.width, taps[tap]),
                .c_rows = own_windows.data(),
                .width = joined * products.width,
                .accumulate = true,
                .lanewise = lanewise},
               result.dtype);
    }
  };
  const auto add = [&](const PixelRun& run) {
    for (int64_t tap = 0; tap < std::ssize(taps); tap += joined) {
      if (apart) {
        add_tap(run, tap, apart->of(windows, run, tap), apart->of(pixels, run, tap));
      } else {
        add_tap(run, tap, run.of(windows), run.of(pixels));
      }
    }
  };

  const int64_t images = input.size(kSamples) * input.size(kBatch);
  const int64_t pixel_cost = ceil_div(std::ssize(taps) * groups.ins() * weight.size(kOutChannels), kProductsPerElement);
  if (images < get_num_threads()) {
    copy_into(input, filled({}, 0, result.dtype));
    in_separate_bands(all, images, p.windows.front(), pixel_cost,
                      [&](int64_t begin, int64_t end) { all.for_each_run(begin, end, add); });
  } else {
    const size_t image_bytes = input.numel() / images * element_size(result.dtype);
    parallel_for(images, pixel_cost * all.per_image(), [&](int64_t begin, int64_t end) {
      all.for_each_run(begin * all.per_image(), end * all.per_image(), [&](const PixelRun& run) {
        const int64_t fresh_images = run.first == 0 ? ceil_div(run.count, all.per_image()) : 0;
        std::memset(at(input, run.sample, run.image, 0), 0, fresh_images * image_bytes);
        add(run);
      });
    });
  }
  return groups.restored(without_padding(input, p.windows), kChannels);
}

Tensor weight_gradient(const Tensor& any_input, const Tensor& any_output, const Convolution& p,
                       const TensorType& result) {
  const ChannelGroups groups(p.groups, any_input.size(kChannels), any_output.size(kChannels));
  const Tensor input = padded_input(any_input, p, groups);
  const Tensor output = channels_last(groups.arranged(any_output, kChannels), p.windows);
  const int64_t samples = input.size(kSamples);
  const int64_t outs = result.shape[kOutChannels];
  const bool images_adjoin = stride(output, kBatch) == output.numel() / (samples * output.size(kBatch));
  const OutputPixels all(output, p.windows, images_adjoin);
  const Offsets windows = all.table(window_offsets(input, p.windows), input);
  const Offsets patch = patch_offsets(input, p, groups);
  const std::optional<TapsInside> apart = taps_if_apart(p, groups);
  const Offsets pixels = apart ? all.table(pixel_offsets(output, p.windows), output) : Offsets();
  const Offsets rows = refined({0}, std::ssize(patch), outs);
  const ChannelGroups::Products products = groups.to_outs();

  // With few samples, threads share each one. They take bands of a large weight's rows. For a small weight they sum
  // parts of the pixels apart, and the parts are then added up.
  constexpr int64_t kLargeWeight = 128 << 10;
  const int64_t sample_cost = all.per_sample() * ceil_div(std::ssize(patch) * outs, kProductsPerElement);
  const int64_t threads = std::clamp<int64_t>(get_num_threads() / samples, 1, 1 + sample_cost / kGrain);
  const int64_t bands = std::ssize(patch) * outs >= kLargeWeight ? std::min(threads, std::ssize(patch)) : 1;
  const int64_t parts = bands > 1 ? 1 : std::min(threads, all.per_sample());
  std::vector<Tensor> sums(parts);
  const Strides strides = packed_strides(result.shape, by_patches(input.dim()));
  for (Tensor& sum : sums) sum = uninitialized(result.shape, strides, result.dtype);

  // Adds a run's terms to the weight's rows from `begin` to `end`. If taps go apart, those are rows of one tap.
  const auto add_rows = [&](const Tensor& sum, const PixelRun& run, int64_t begin, int64_t end, bool accumulate) {
    const Offsets own_windows = apart ? apart->of(windows, run, begin / groups.ins()) : Offsets();
    const Offsets own_pixels = apart ? apart->of(pixels, run, begin / groups.ins()) : Offsets();
    for (int64_t i = 0; i < products.count; ++i) {
      multiply({.a = at(input, run.sample, run.image, i * products.source_step),
                .a_rows = std::span(patch).subspan(begin, end - begin),
                .a_columns = apart ? own_windows : run.of(windows),
                .b = at(output, run.sample, run.image, i * products.width, apart ? 0 : run.first * outs),
                .b_stride = outs,
                .c = at(sum, run.sample, i * products.width, 0),
                .c_rows = &rows[begin],
                .width = products.width,
                .accumulate = accumulate,
                .lanewise = groups.are_lanes(),
                .b_rows = apart ? own_pixels.data() : nullptr},
               result.dtype);
    }
  };
  const auto sum_part = [&](int64_t part, int64_t band) {
    const int64_t last_row = std::ssize(patch) * (band + 1) / bands;
    bool accumulate = false;
    all.for_each_run(all.per_sample() * part / parts, all.per_sample() * (part + 1) / parts, [&](const PixelRun& run) {
      for (int64_t row = std::ssize(patch) * band / bands; row < last_row;) {
        const int64_t end = apart ? std::min(last_row, (row / groups.ins() + 1) * groups.ins()) : last_row;
        add_rows(sums[part % parts], run, row, end, accumulate);
        row = end;
      }
      accumulate = true;
    });
  };
  parallel_for(samples * parts * bands, sample_cost / (parts * bands), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) sum_part(task / bands, task % bands);
  });
  for (int64_t part = 1; part < parts; ++part) {
    map_into(sums[0], binary_kernel(Binary::kAdd, result.dtype), std::array{sums[0], sums[part]});
  }
  return groups.restored(sums[0], kOutChannels);
}

}  // namespace

TensorList kernel(const Convolution& p, std::span<Tensor> operands, ResultTypes&& results) {
  const TensorType& result = results[0];
  if (operands[0].numel() == 0 || operands[1].numel() == 0 || numel_of(result.shape) == 0)
    return filled(result.shape, 0, result.dtype);
  constexpr std::array kParts = {input_gradient, weight_gradient, output_of};
  return kParts[p.result](operands[0], operands[1], p, result);
}

}  // namespace lamina::internal::backend
