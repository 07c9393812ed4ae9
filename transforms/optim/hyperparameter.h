#pragma once

#include <lamina/tensor/ops/operand.h>

#include <limits>

namespace lamina::internal {

/// The values that a setting accepts, ends included, and the words for them.
struct Bounds {
  double lowest;
  double highest;
  const char* text;
  const char* tensor_message;  ///< `require` keeps its message, so this cannot be put together at run time.
};

inline constexpr Bounds kNotNegative = {
    0, std::numeric_limits<double>::max(), "finite and not negative",
    "learning_rate, momentum, eps and weight_decay must be finite and not negative."};
inline constexpr Bounds kDecayRate = {0, 1 - std::numeric_limits<double>::epsilon() / 2, "at least 0 and below 1",
                                      "beta1 and beta2 must be at least 0 and below 1."};
inline constexpr Bounds kNormLimit = {std::numeric_limits<double>::min(), std::numeric_limits<double>::infinity(),
                                      "above 0", "max_norm must be above 0."};

/// A number or a 0-d tensor as a float64 tensor, once it is known to be within `bounds`. The caller opens the `Call`.
Tensor hyperparameter(const Operand& value, const char* name, const Bounds& bounds);

}  // namespace lamina::internal
