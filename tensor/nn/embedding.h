#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina {

/// The rows of `weight` at `indices`, along a new last dim. Row `padding_idx` is a constant to every derivative.
Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<int64_t> padding_idx = {});

/// How a bag's rows are combined.
using EmbeddingBagMode = OneOf<kSum, kMean, kMax>;

struct EmbeddingBagOptions {
  EmbeddingBagMode mode = kMean;
  std::optional<Tensor> per_sample_weights{};  ///< For `kSum`: a factor for each index.
  bool include_last_offset = false;            ///< Whether the offsets also give the end of the last bag.
  std::optional<int64_t> padding_idx{};        ///< An index that counts for nothing.
  LAMINA_FIELDS(mode, per_sample_weights, include_last_offset, padding_idx);
};

/// Combines the rows of `weight` for each bag of indices; an empty bag gives zeros. `offsets` are where the bags start
/// in a vector of `indices`. Without them, `indices` is one bag, or a matrix with a bag in each row.
Tensor embedding_bag(const Tensor& indices, const Tensor& weight, const std::optional<Tensor>& offsets = {},
                     const EmbeddingBagOptions& options = {});

namespace internal {

template <>
inline constexpr auto kTagged<EmbeddingBagOptions> = &EmbeddingBagOptions::mode;

}  // namespace internal
}  // namespace lamina
