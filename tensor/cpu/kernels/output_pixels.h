#pragma once

#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/offsets.h>
#include <lamina/tensor/primitives/windows.h>

#include <algorithm>
#include <span>
#include <vector>

// How a convolution's output pixels are shared out among its matrix products.
namespace lamina::internal::backend {

/// The output pixels of one product: `count` of them from number `first`, counted from the start of `image`.
struct PixelRun {
  std::span<const int64_t> of(const Offsets& table) const { return std::span(table).subspan(first, count); }

  int64_t sample, image, first, count;
};

/// All output pixels, numbered through the samples, the batch and each image. Small images share a run, so that a large
/// weight is not read again for each.
class OutputPixels {
 public:
  /// `output` is [samples, batch, channels, ...].
  OutputPixels(const Tensor& output, const Windows& windows, bool may_join_images = true)
      : batch_(output.size(1)),
        per_image_(numel_of(with_axes({}, windows, &WindowAxis::output))),
        joined_(may_join_images ? std::clamp<int64_t>(kLongestRun / per_image_, 1, batch_) : 1) {}

  int64_t per_image() const { return per_image_; }
  int64_t per_sample() const { return batch_ * per_image_; }

  /// Offsets within one image of `x`, continued through as many images as a run can reach.
  Offsets table(Offsets offsets, const Tensor& x) const {
    offsets.resize(joined_ * per_image_);
    for (size_t i = per_image_; i < offsets.size(); ++i) offsets[i] = offsets[i - per_image_] + dense(x).strides()[1];
    return offsets;
  }

  template <class Visit>
  void for_each_run(int64_t begin, int64_t end, const Visit& visit) const {
    while (begin < end) {
      const int64_t image = begin / per_image_ % batch_;
      const int64_t first = begin % per_image_;
      const int64_t reach = std::min(joined_, batch_ - image) * per_image_ - first;
      const int64_t count = std::min({end - begin, reach, reach < 2 * kLongestRun ? reach : kLongestRun});
      visit(PixelRun{begin / per_sample(), image, first, count});
      begin += count;
    }
  }

 private:
  static constexpr int64_t kLongestRun = 384;

  int64_t batch_;
  int64_t per_image_;
  int64_t joined_;
};

/// For each tap, the output pixels at which it lies inside the image rather than on the padding.
class TapsInside {
 public:
  /// The share of all products that are with the padding.
  static double wasted_share(const Windows& windows);

  explicit TapsInside(const Windows& windows);

  /// The entries of `table` for those pixels of a run. It gives one pixel rather than none, so that a product always
  /// writes its result.
  Offsets of(const Offsets& table, const PixelRun& run, int64_t tap) const;

 private:
  std::vector<std::vector<bool>> is_inside_;  // By tap, and then by the pixel of an image.
};

}  // namespace lamina::internal::backend
