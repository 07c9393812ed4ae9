#pragma once

#include <lamina/lamina.h>

#include <cstdint>
#include <string_view>

namespace lamina::test {

/// Seeded test data, which is the same everywhere and does not depend on lamina's generator.
class Sampler {
 public:
  explicit Sampler(std::string_view seed);

  /// An integer from 0 to `count` - 1.
  int64_t below(int64_t count);

  /// A row-major tensor of values in [`low`, `high`), rounded down unless `dtype` is floating.
  Tensor uniform(const Shape& shape, DType dtype = kFloat64, double low = -2, double high = 2);

  /// The values of `x` in a view whose dims lie in memory in a random order, some reversed and some with gaps.
  Tensor scatter(const Tensor& x);

 private:
  double next();

  uint64_t state_ = 0;
};

}  // namespace lamina::test
