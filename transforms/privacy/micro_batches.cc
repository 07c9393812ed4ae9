#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/sorting.h>
#include <lamina/transforms/privacy/micro_batches.h>

#include <algorithm>
#include <bit>
#include <map>

namespace lamina::internal {

Units::Units(int64_t examples, const std::optional<Tensor>& groups) : count_(examples) {
  if (!groups) return;
  check_integral(*groups, "the option `groups`");
  check_has_shape(*groups, "the option `groups`", {examples});
  const auto [sorted, order] = sort(*groups);
  const std::vector<int64_t> names = sorted.to_vector<int64_t>();
  by_group_ = order.to_vector<int64_t>();
  for (int64_t i = 0; i < examples; ++i) {
    if (i == 0 || names[i] != names[i - 1]) starts_.push_back(i);
  }
  count_ = std::ssize(starts_);
  starts_.push_back(examples);
}

std::vector<MicroBatch> Units::micro_batches(std::span<const int64_t> units, int64_t examples_at_once) const {
  std::map<int64_t, std::vector<int64_t>> by_width;
  for (const int64_t unit : units)
    by_width[static_cast<int64_t>(std::bit_ceil<uint64_t>(size_of(unit)))].push_back(unit);
  std::vector<MicroBatch> batches;
  for (const auto& [width, alike] : by_width) {
    const int64_t most_rows = std::max<int64_t>(examples_at_once / width, 1);
    for (int64_t first = 0; first < std::ssize(alike); first += most_rows) {
      const int64_t count = std::min(most_rows, std::ssize(alike) - first);
      // The last batch is padded only to a multiple of an eighth of a full one.
      const int64_t step = backend::ceil_div(most_rows, 8);
      const int64_t rows = std::min(backend::ceil_div(count, step) * step, most_rows);
      batches.push_back(padded(std::span(alike).subspan(first, count), rows, width));
    }
  }
  return batches;
}

MicroBatch Units::padded(std::span<const int64_t> units, int64_t rows, int64_t width) const {
  std::vector<int64_t> examples;
  std::vector<double> weights;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t unit = units[std::min(row, std::ssize(units) - 1)];
    const int64_t size = size_of(unit);
    for (int64_t i = 0; i < width; ++i) {
      examples.push_back(example_of(unit, std::min(i, size - 1)));
      weights.push_back(row < std::ssize(units) && i < size ? 1 / static_cast<double>(size) : 0);
    }
  }
  return {tensor(examples, {rows, width}), tensor(weights, {rows, width})};
}

}  // namespace lamina::internal
