#include "support/sampler.h"

#include <cmath>
#include <numeric>
#include <vector>

namespace lamina::test {
namespace {

/// A new row-major tensor of `shape`, with the elements of `x` at `positions` and 99 in the gaps.
template <class T>
Tensor placed(const Tensor& x, const std::vector<int64_t>& positions, const Shape& shape) {
  const std::vector<T> values = x.to_vector<T>();
  std::vector<T> buffer(internal::numel_of(shape), 99);
  for (size_t i = 0; i < values.size(); ++i) buffer[positions[i]] = values[i];
  return tensor(buffer, shape).to(x.dtype());
}

}  // namespace

Sampler::Sampler(std::string_view seed) {
  for (const char letter : seed) state_ = state_ * 131 + static_cast<uint8_t>(letter);
}

// SplitMix64.
double Sampler::next() {
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

int64_t Sampler::below(int64_t count) { return static_cast<int64_t>(next() * static_cast<double>(count)); }

Tensor Sampler::uniform(const Shape& shape, DType dtype, double low, double high) {
  std::vector<double> values(internal::numel_of(shape));
  for (double& value : values) {
    value = low + (high - low) * next();
    if (!is_floating_point(dtype)) value = std::floor(value);
  }
  return tensor(values, shape).to(dtype);
}

Tensor Sampler::scatter(const Tensor& x) {
  const int rank = x.dim();
  if (rank == 0) return x;
  std::vector<int> place(rank);
  std::iota(place.begin(), place.end(), 0);
  for (int dim = 1; dim < rank; ++dim) std::swap(place[dim], place[below(dim + 1)]);

  constexpr int64_t kSteps[] = {1, 1, 2, -1};
  std::vector<int64_t> steps(rank);
  std::vector<Slice> slices(rank);
  Shape stored = x.shape();
  for (int dim = 0; dim < rank; ++dim) {
    steps[dim] = kSteps[below(4)];
    slices[dim] = Slice({}, {}, steps[dim]);
    stored[place[dim]] = x.size(dim) * std::abs(steps[dim]);
  }

  std::vector<int64_t> positions = {0};
  for (int dim = 0; dim < rank; ++dim) {
    const int64_t size = x.size(dim);
    const int64_t stride = internal::numel_of(Shape(stored.begin() + place[dim] + 1, stored.end()));
    std::vector<int64_t> finer(positions.size() * size);
    for (int64_t i = 0; i < std::ssize(finer); ++i) {
      finer[i] = positions[i / size] + stride * (steps[dim] > 0 ? i % size * steps[dim] : size - 1 - i % size);
    }
    positions = std::move(finer);
  }
  const auto place_parts = [&] {
    return complex(placed<double>(real(x), positions, stored), placed<double>(imag(x), positions, stored));
  };
  const Tensor buffer = is_complex(x.dtype())          ? place_parts()
                        : is_floating_point(x.dtype()) ? placed<double>(x, positions, stored)
                                                       : placed<int64_t>(x, positions, stored);
  return permute(buffer, place)[slices];
}

}  // namespace lamina::test
