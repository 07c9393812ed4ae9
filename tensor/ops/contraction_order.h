#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {

/// A bit for each label.
using LabelSet = uint64_t;

/// Pairs of terms to multiply, in order. Each product is a new term, numbered after those so far.
using ContractionOrder = std::vector<std::pair<size_t, size_t>>;

/// A cheap order in which to reduce `terms` to one with the `result` labels, given each label's size.
ContractionOrder choose_contraction_order(std::vector<LabelSet> terms, LabelSet result, std::span<const int64_t> sizes);

}  // namespace lamina::internal
