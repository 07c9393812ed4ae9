#pragma once

#include <lamina/tensor/cpu/simd/fourier_passes.h>

#include <complex>
#include <memory>
#include <vector>

namespace lamina::internal::backend {

/// The tables for forward transforms of one length. A length with a large prime factor becomes a convolution of a
/// length without one, by Bluestein's algorithm.
template <class T>
class FourierPlan {
 public:
  /// Plans for short lengths are kept.
  static std::shared_ptr<const FourierPlan> of(int64_t size);

  explicit FourierPlan(int64_t size);

  /// How many elements of each signal both sets of planes must have room for.
  int64_t capacity() const { return inner_ != nullptr ? inner_->size_ : size_; }

  /// Transforms `lanes` interleaved signals in `data`. It can exchange that with `spare`.
  void transform(Planes<T>& data, Planes<T>& spare, int64_t lanes) const;

  /// exp(-πik / size) for k up to `size`, which turn this transform into that of twice as many real numbers.
  const std::vector<std::complex<T>>& half_turns() const { return half_turns_; }

 private:
  void plan_convolution();

  int64_t size_;
  std::vector<int> radices_;
  std::vector<T> factors_;  // Those of each `FourierPass` in turn.
  std::vector<std::complex<T>> half_turns_;
  std::shared_ptr<const FourierPlan> inner_;
  std::vector<std::complex<T>> chirp_, filter_;
};

}  // namespace lamina::internal::backend
