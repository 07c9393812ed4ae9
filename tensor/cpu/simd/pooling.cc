#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/kernels/images.h>

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lamina/tensor/cpu/simd/pooling.cc"
#include <hwy/foreach_target.h>
// This needs the one above.
#include <lamina/tensor/cpu/simd/vectors-inl.h>

HWY_BEFORE_NAMESPACE();
namespace lamina::internal::backend::HWY_NAMESPACE {
namespace {

/// One vector of channels of one window. Tap numbers travel as the bits of elements.
template <class T>
struct Window {
  T* first_tap;
  std::span<const int64_t> taps;
  T* pooled;
  T* chosen;  ///< Null if all taps count.
  int64_t width;

  Vec<T> load(const T* from) const { return width >= kLanes<T> ? hn::LoadU(Tag<T>(), from) : load_first(from, width); }
  void store(Vec<T> v, T* to) const { width >= kLanes<T> ? hn::StoreU(v, Tag<T>(), to) : store_first(v, to, width); }

  static Vec<T> number(size_t tap) { return hn::BitCast(Tag<T>(), hn::Set(hn::RebindToSigned<Tag<T>>(), tap)); }

  /// `v` in the channels where `tap` counts.
  Vec<T> if_counted(size_t tap, Vec<T> v) const {
    if (chosen == nullptr) return v;
    const hn::RebindToSigned<Tag<T>> integers;
    return hn::IfThenElseZero(
        hn::RebindMask(Tag<T>(), hn::Eq(hn::BitCast(integers, load(chosen)), hn::Set(integers, tap))), v);
  }
};

struct FindLargest {
  template <class T>
  static HWY_INLINE void run(const Window<T> w) {
    Vec<T> best = w.load(w.first_tap);
    Vec<T> best_tap = w.number(0);
    for (size_t tap = 1; tap < w.taps.size(); ++tap) {
      const Vec<T> v = w.load(w.first_tap + w.taps[tap]);
      const auto wins = hn::Or(hn::Gt(v, best), hn::IsNaN(v));
      best = hn::IfThenElse(wins, v, best);
      best_tap = hn::IfThenElse(wins, w.number(tap), best_tap);
    }
    w.store(best, w.pooled);
    w.store(best_tap, w.chosen);
  }
};

struct Collect {
  template <class T>
  static HWY_INLINE void run(const Window<T> w) {
    Vec<T> total = hn::Zero(Tag<T>());
    for (size_t tap = 0; tap < w.taps.size(); ++tap)
      total = hn::Add(total, w.if_counted(tap, w.load(w.first_tap + w.taps[tap])));
    w.store(total, w.pooled);
  }
};

struct Spread {
  template <class T>
  static HWY_INLINE void run(const Window<T> w) {
    const Vec<T> value = w.load(w.pooled);
    for (size_t tap = 0; tap < w.taps.size(); ++tap) {
      T* to = w.first_tap + w.taps[tap];
      w.store(hn::Add(w.load(to), w.if_counted(tap, value)), to);
    }
  }
};

template <class T>
T* image_of(const Tensor& images, int64_t index) {
  return images.defined() ? dense(images).data<T>() + index * dense(images).strides()[0] : nullptr;
}

template <class T, class Step>
void run_image(Window<T> image, std::span<const int64_t> windows, int64_t channels) {
  for (size_t pixel = 0; pixel < windows.size(); ++pixel) {
    for (int64_t channel = 0; channel < channels; channel += kLanes<T>) {
      const int64_t position = pixel * channels + channel;
      Step::run(Window<T>{image.first_tap + windows[pixel] + channel, image.taps, image.pooled + position,
                          image.chosen == nullptr ? nullptr : image.chosen + position, channels - channel});
    }
  }
}

/// All three tensors have channels last, and `whole` has its padding.
template <class Step>
void for_each_window(const Tensor& whole, const Tensor& pooled, const Tensor& chosen, const Windows& axes) {
  const Offsets windows = window_offsets(whole, axes);
  const Offsets taps = tap_offsets(whole, axes);
  const int64_t channels = whole.size(1);
  with_float_type(whole.dtype(), [&]<class T> {
    parallel_for(whole.size(0), std::ssize(windows) * std::ssize(taps) * channels, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if constexpr (std::same_as<Step, Spread>) std::fill_n(image_of<T>(whole, i), dense(whole).strides()[0], T());
        run_image<T, Step>({image_of<T>(whole, i), taps, image_of<T>(pooled, i), image_of<T>(chosen, i), 0}, windows,
                           channels);
      }
    });
  });
}

void find_largest(const Tensor& whole, const Tensor& pooled, const Tensor& chosen, const Windows& axes) {
  for_each_window<FindLargest>(whole, pooled, chosen, axes);
}

void sum_windows(const Tensor& whole, const Tensor& pooled, const Tensor& chosen, const SumPool& p) {
  p.transposed ? for_each_window<Spread>(whole, pooled, chosen, p.windows)
               : for_each_window<Collect>(whole, pooled, chosen, p.windows);
}

}  // namespace
}  // namespace lamina::internal::backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lamina::internal::backend {

HWY_EXPORT(find_largest);
HWY_EXPORT(sum_windows);

/// Taps are added one after another, so the sums of larger windows would drift, and are taken in float64.
constexpr int64_t kMostFloat32Taps = 256;

TensorList kernel(const MaxPool& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor largest = new_image(results[0].shape, p.windows, results[0].dtype);
  Tensor taps = new_image(results[1].shape, p.windows, results[1].dtype);
  if (largest.numel() > 0) {
    HWY_DYNAMIC_DISPATCH(find_largest)(channels_last(padded(operands[0], p.windows, -INFINITY), p.windows), largest,
                                       taps, p.windows);
  }
  return {std::move(largest), std::move(taps)};
}

TensorList kernel(const SumPool& p, std::span<Tensor> operands, ResultTypes&& results) {
  const auto& [shape, dtype] = results[0];
  if (operands[0].numel() == 0) return filled(shape, 0, dtype);
  if (dtype == kFloat32 && numel_of(with_axes({}, p.windows, &WindowAxis::taps)) > kMostFloat32Taps) {
    operands[0] = backend::contiguous(operands[0], kFloat64);
    if (operands.size() > 1) operands[1] = backend::contiguous(operands[1], kInt64);
    return backend::contiguous(kernel(p, operands, TensorType{shape, kFloat64}).front(), kFloat32);
  }
  const Tensor whole = p.transposed ? new_image(padded_shape(shape, p.windows), p.windows, dtype)
                                    : channels_last(padded(operands[0], p.windows, 0), p.windows);
  const Tensor pooled = p.transposed ? channels_last(operands[0], p.windows) : new_image(shape, p.windows, dtype);
  HWY_DYNAMIC_DISPATCH(sum_windows)(whole, pooled,
                                    operands.size() > 1 ? channels_last(operands[1], p.windows) : Tensor(), p);
  return p.transposed ? without_padding(whole, p.windows) : pooled;
}

}  // namespace lamina::internal::backend
#endif
