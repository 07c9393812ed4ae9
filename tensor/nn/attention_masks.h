#pragma once

#include <lamina/tensor/core/tensor.h>

#include <limits>
#include <optional>

namespace lamina::internal {

inline constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// What `mask` adds to the scores. A bool mask hides the keys at which it equals `hides`.
Tensor as_bias(const Tensor& mask, bool hides, DType dtype);

/// Whether each of the `queries` from number `first` on is kept from each key, as a tensor of at least two dims.
Tensor hidden_pairs(const std::optional<Tensor>& bias, bool is_causal, int64_t first, int64_t queries, int64_t keys);

}  // namespace lamina::internal
