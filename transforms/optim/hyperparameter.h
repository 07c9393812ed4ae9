#pragma once

#include <lamina/tensor/ops/operand.h>

#include <limits>

namespace lamina::internal {

/// The values that a setting accepts, ends included, and the words for them.
struct Bounds {
  double lowest;
  double highest;
  const char* text;
};

inline constexpr Bounds kNotNegative = {0, std::numeric_limits<double>::max(), "finite and not negative"};
inline constexpr Bounds kDecayRate = {0, 1 - std::numeric_limits<double>::epsilon() / 2, "at least 0 and below 1"};
inline constexpr Bounds kNormLimit = {std::numeric_limits<double>::min(), std::numeric_limits<double>::infinity(),
                                      "above 0"};

/// A number or a 0-d tensor as a float64 tensor, once it is known to be within `bounds`. The caller opens the `Call`.
Tensor hyperparameter(const Operand& value, const char* name, const Bounds& bounds);

}  // namespace lamina::internal
