#include <lamina/transforms/sparse/pattern.h>

#include <algorithm>
#include <iterator>
#include <numeric>

namespace lamina::internal {

int32_t Pattern::place_of(int32_t i, int32_t column) const {
  return offsets[i] + static_cast<int32_t>(std::ranges::lower_bound(row(i), column) - row(i).begin());
}

Pattern transposed(const Pattern& pattern) {
  Pattern result{pattern.rows(), std::vector<int32_t>(pattern.columns + 1),
                 std::vector<int32_t>(pattern.indices.size())};
  for (const int32_t column : pattern.indices) ++result.offsets[column + 1];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  std::vector<int32_t> next = result.offsets;
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    for (const int32_t column : pattern.row(i)) result.indices[next[column]++] = i;
  }
  return result;
}

Pattern mirrored_entries(const Pattern& pattern) {
  const Pattern mirror = transposed(pattern);
  Pattern both{pattern.columns};
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    std::ranges::set_intersection(pattern.row(i), mirror.row(i), std::back_inserter(both.indices));
    both.offsets.push_back(static_cast<int32_t>(both.indices.size()));
  }
  return both;
}

}  // namespace lamina::internal
