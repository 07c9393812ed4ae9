#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/threefry.h>

#include <cmath>
#include <limits>
#include <numbers>

namespace lamina::internal::backend {
namespace {

/// Evenly spaced in [0, 1), from as many of the high bits as `T` holds exactly.
template <class T>
T to_uniform(uint64_t bits) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  return static_cast<T>(static_cast<int64_t>(bits >> (64 - kDigits))) / static_cast<T>(uint64_t{1} << kDigits);
}

/// Box-Muller. The radius has 53 bits whatever the dtype, so that the tails reach beyond 8 standard deviations.
double to_normal(uint64_t key, uint64_t position) {
  const double radius = std::sqrt(-2 * std::log(1 - to_uniform<double>(threefry(key, 2 * position))));
  return radius * std::cos(2 * std::numbers::pi * to_uniform<double>(threefry(key, 2 * position + 1)));
}

template <class T, class Draw>
void fill(const Tensor& out, const Tensor& keys, int64_t per_key, const Draw& draw) {
  T* values = dense(out).data<T>();
  const auto* key_values = dense(keys).data<uint64_t>();
  parallel_for(out.numel(), 32, [&](int64_t begin, int64_t end) {
    for (int64_t key = begin / per_key; key * per_key < end; ++key) {
      const int64_t first = key * per_key;
      for (int64_t i = std::max(begin, first); i < std::min(end, first + per_key); ++i) {
        values[i] = static_cast<T>(draw(key_values[key], i - first));
      }
    }
  });
}

}  // namespace

TensorList kernel(const Random& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, p.dtype);
  const Tensor keys = backend::contiguous(operands[0]);
  const int64_t per_key = numel_of(p.shape);
  if (p.distribution == Random::kBits) {
    fill<int64_t>(out, keys, per_key, threefry);
    return out;
  }
  with_float_type(p.dtype, [&]<class T> {
    if (p.distribution == Random::kNormal) return fill<T>(out, keys, per_key, to_normal);
    fill<T>(out, keys, per_key, [](uint64_t key, uint64_t position) { return to_uniform<T>(threefry(key, position)); });
  });
  return out;
}

}  // namespace lamina::internal::backend
