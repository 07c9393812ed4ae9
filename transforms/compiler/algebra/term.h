#pragma once

#include <lamina/tensor/graph/graph.h>

#include <optional>
#include <vector>

namespace lamina::internal {

/// The indices of an einsum. Those of a tensor run through its elements in row-major order, whatever its dims are, and
/// none has size 1. So a reshape changes nothing.
using Labels = Dims;

struct Factor {
  bool operator==(const Factor&) const = default;

  ValueId value;
  Labels labels;
  /// If there are any, `value` holds indices, and the factor is 1 where these labels spell the index and 0 elsewhere.
  Labels slots{};
};

/// A product of factors, summed over each label that the result lacks.
struct Term {
  /// A label for each dim of `shape` but those of size 1, which get an empty list.
  std::vector<Labels> new_labels(const Shape& shape);

  /// The labels of a factor, shared out among the dims of `shape`. A label that spans dims is split everywhere in two.
  /// It gives nothing if the sizes do not divide.
  std::optional<std::vector<Labels>> by_dim(size_t factor, const Shape& shape);

  Shape sizes_of(const Labels& labels) const;

  std::vector<Factor> factors;
  Labels result;
  std::vector<int64_t> sizes;  ///< Of each label.
  double coefficient = 1;
};

/// The lists one after another.
Labels chained(const std::vector<Labels>& lists);

/// Those of `labels` that are, or are not, among `others`.
Labels among(const Labels& labels, const Labels& others, bool wanted = true);

}  // namespace lamina::internal
