#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <vector>

namespace lamina::internal {

/// A tensor that moves with time.
struct Series {
  bool moves() const { return std::ranges::any_of(terms, &Tensor::defined); }

  Tensor value;
  /// `terms[k - 1]` is the k-th derivative over k!. One that is undefined is zero, and a constant need have none.
  Tensors terms{};
};

using SeriesList = std::vector<Series>;

/// Each value, followed by `order` terms if it is `moving`; and the reverse of that.
Tensors packed(const SeriesList& list, const Flags& moving, int order);
SeriesList unpacked(const Tensors& tensors, const Flags& moving, int order);

/// The types of such a packed list, from those of its values.
ResultTypes packed_types(const ResultTypes& values, const Flags& moving, int order);

}  // namespace lamina::internal
