#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/simd/random_bits.h>
#include <lamina/tensor/cpu/simd/tile_kernels.h>
#include <lamina/tensor/cpu/threefry.h>

#include <algorithm>
#include <array>
#include <numbers>

namespace lamina::internal::backend {
namespace {

/// Consecutive numbers of one key, at most a tile of them.
struct KeyRun {
  uint64_t key;
  uint64_t position;
  int32_t count;
};

/// Box-Muller. The radius has 53 bits whatever the dtype, so that the tails reach beyond 8 standard deviations.
template <class T>
void draw_normal(const KeyRun& run, T* out) {
  std::array<double, kTile> radii;
  std::array<double, kTile> angles;
  draw_uniform(run.key, 2 * run.position, 2, run.count, radii.data());
  draw_uniform(run.key, 2 * run.position + 1, 2, run.count, angles.data());
  const auto apply = [&](Unary::Function function, std::array<double, kTile>& values) {
    const void* operand = values.data();
    unary_kernel(function, kFloat64)(values.data(), &operand, run.count);
  };
#pragma omp simd
  for (int32_t i = 0; i < run.count; ++i) {
    radii[i] = 1 - radii[i];
    angles[i] *= 2 * std::numbers::pi;
  }
  apply(Unary::kLog, radii);
  apply(Unary::kCos, angles);
#pragma omp simd
  for (int32_t i = 0; i < run.count; ++i) radii[i] *= -2;
  apply(Unary::kSqrt, radii);
#pragma omp simd
  for (int32_t i = 0; i < run.count; ++i) out[i] = static_cast<T>(radii[i] * angles[i]);
}

template <class T, class Draw>
void fill(const Tensor& out, const Tensor& keys, int64_t per_key, const Draw& draw) {
  T* values = dense(out).data<T>();
  const auto* key_values = dense(keys).data<uint64_t>();
  parallel_for(out.numel(), 8, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t position = begin % per_key;
      const int64_t count = std::min({kTile, per_key - position, end - begin});
      draw(KeyRun{key_values[begin / per_key], static_cast<uint64_t>(position), static_cast<int32_t>(count)},
           values + begin);
      begin += count;
    }
  });
}

}  // namespace

TensorList kernel(const Random& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = uninitialized(results[0].shape, p.dtype);
  const Tensor keys = backend::contiguous(operands[0]);
  const int64_t per_key = numel_of(p.shape);
  if (p.distribution == Random::kBits) {
    fill<uint64_t>(out, keys, per_key, [](const KeyRun& run, uint64_t* words) {
      for (int32_t i = 0; i < run.count; ++i) words[i] = threefry(run.key, run.position + i);
    });
    return out;
  }
  with_float_type(p.dtype, [&]<class T> {
    if (p.distribution == Random::kNormal) return fill<T>(out, keys, per_key, draw_normal<T>);
    fill<T>(out, keys, per_key,
            [](const KeyRun& run, T* values) { draw_uniform(run.key, run.position, 1, run.count, values); });
  });
  return out;
}

}  // namespace lamina::internal::backend
