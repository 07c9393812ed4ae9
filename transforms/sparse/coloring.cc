#include <lamina/transforms/sparse/coloring.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

namespace lamina::internal {
namespace {

/// A product in reverse mode costs about as much as this many in forward mode.
constexpr int kCostOfReverse = 2;

using Lines = std::vector<int32_t>;

Lines all_lines(int32_t count) {
  Lines lines(count);
  std::iota(lines.begin(), lines.end(), 0);
  return lines;
}

Lines longest_first(const Pattern& pattern) {
  Lines rows = all_lines(pattern.rows());
  std::ranges::sort(rows, {}, [&](int32_t i) { return std::pair(-std::ssize(pattern.row(i)), i); });
  return rows;
}

/// Gives each of the rows in `order` the first colour that no row has with which it shares a column. Each round hands
/// out 64 colours, so a column needs one word to say which are taken.
Colors color_in_order(const Pattern& pattern, Lines order) {
  Colors colors{Lines(pattern.rows(), Colors::kNone)};
  std::erase_if(order, [&](int32_t i) { return pattern.row(i).empty(); });
  std::vector<uint64_t> taken;
  for (int32_t first = 0; !order.empty(); first += 64) {
    taken.assign(pattern.columns, 0);
    std::erase_if(order, [&](int32_t i) {
      uint64_t forbidden = 0;
      for (const int32_t column : pattern.row(i)) {
        forbidden |= taken[column];
        if (~forbidden == 0) return false;
      }
      const int bit = std::countr_one(forbidden);
      for (const int32_t column : pattern.row(i)) taken[column] |= uint64_t{1} << bit;
      colors.of[i] = first + bit;
      colors.count = std::max(colors.count, first + bit + 1);
      return true;
    });
  }
  return colors;
}

/// Colouring again, one old colour after another, never takes more colours and often takes fewer.
Colors color_rows(const Pattern& pattern, Lines rows, int32_t fewest_possible) {
  constexpr int kRounds = 4;
  std::ranges::sort(rows);
  Colors best = color_in_order(pattern, rows);
  for (int round = 0; round < kRounds && best.count > fewest_possible; ++round) {
    std::ranges::sort(rows, {}, [&](int32_t i) { return std::pair(-best.of[i], i); });
    best = color_in_order(pattern, rows);
  }
  return best;
}

/// Some rows of a pattern are read from products of their own, and the others from products with its columns.
struct Split {
  Lines dense_rows;
  /// Lower bounds on the numbers of colours.
  int32_t row_colors = 0;
  int32_t column_colors = 0;
  int64_t cost = 0;
};

Split best_split(const Pattern& pattern, int cost_of_row, int cost_of_column) {
  const Lines rows = longest_first(pattern);
  Lines crowding(pattern.columns);
  Split best{.dense_rows = {}, .cost = INT64_MAX};
  size_t best_count = 0;
  int32_t row_colors = 0;
  for (size_t count = 0; count <= rows.size(); ++count) {
    const auto next = count < rows.size() ? pattern.row(rows[count]) : std::span<const int32_t>();
    const auto column_colors = static_cast<int32_t>(next.size());
    const int64_t cost = int64_t{cost_of_row} * row_colors + int64_t{cost_of_column} * column_colors;
    if (cost < best.cost) {
      best = {{}, row_colors, column_colors, cost};
      best_count = count;
    }
    for (const int32_t column : next) row_colors = std::max(row_colors, ++crowding[column]);
  }
  best.dense_rows.assign(rows.begin(), rows.begin() + static_cast<int64_t>(best_count));
  return best;
}

/// The colours of the split's rows, and of the columns for the other rows.
std::pair<Colors, Colors> color_split(const Pattern& pattern, const Split& split) {
  Colors rows = color_rows(pattern, split.dense_rows, split.row_colors);
  Pattern rest{pattern.columns};
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    if (rows.of[i] == Colors::kNone)
      rest.indices.insert(rest.indices.end(), pattern.row(i).begin(), pattern.row(i).end());
    rest.offsets.push_back(static_cast<int32_t>(rest.indices.size()));
  }
  return {std::move(rows), color_rows(transposed(rest), all_lines(pattern.columns), split.column_colors)};
}

/// A star colouring, in which every path through four vertices has three colours. Each dense vertex has a colour to
/// itself. This gives nothing if it would take long.
std::optional<Colors> color_stars(const Pattern& pattern) {
  constexpr int64_t kMostWork = 1'000'000'000;
  const Lines order = longest_first(pattern);
  const auto degree = [&](int32_t rank) { return rank < pattern.rows() ? std::ssize(pattern.row(order[rank])) : 0; };
  const int32_t dense = std::ranges::min(all_lines(pattern.rows() + 1), {},
                                         [&](int32_t count) { return 2 * int64_t{count} + degree(count); });
  int64_t work = 0;
  for (int32_t rank = dense; rank < pattern.rows(); ++rank) work += degree(rank) * degree(rank);
  if (work > kMostWork) return std::nullopt;

  Colors colors{Lines(pattern.rows(), Colors::kNone), dense};
  for (int32_t rank = 0; rank < dense; ++rank) colors.of[order[rank]] = rank;
  Lines forbidden_to(pattern.rows() + 1, -1);
  for (int32_t v = 0; v < pattern.rows(); ++v) {
    if (colors.of[v] != Colors::kNone || pattern.row(v).empty()) continue;
    for (const int32_t w : pattern.row(v)) {
      const int32_t between = colors.of[w];
      if (w == v || (between != Colors::kNone && between < dense)) continue;
      if (between != Colors::kNone) forbidden_to[between] = v;
      for (const int32_t x : pattern.row(w)) {
        const int32_t far = colors.of[x];
        if (far != Colors::kNone && (between == Colors::kNone || far < between)) forbidden_to[far] = v;
      }
    }
    int32_t color = dense;
    while (forbidden_to[color] == v) ++color;
    colors.of[v] = color;
    colors.count = std::max(colors.count, color + 1);
  }
  return colors;
}

int64_t cost_of(const Coloring& coloring) {
  return coloring.columns.count + int64_t{kCostOfReverse} * coloring.rows.count;
}

}  // namespace

Coloring color_jacobian(const Pattern& pattern) {
  const Pattern mirror = transposed(pattern);
  const Split by_rows = best_split(pattern, kCostOfReverse, 1);
  const Split by_columns = best_split(mirror, 1, kCostOfReverse);
  const bool rows_come_first = by_rows.cost <= by_columns.cost;
  Coloring coloring;
  if (rows_come_first) {
    std::tie(coloring.rows, coloring.columns) = color_split(pattern, by_rows);
  } else {
    std::tie(coloring.columns, coloring.rows) = color_split(mirror, by_columns);
  }
  const int64_t first_reverse = int64_t{coloring.columns.count} * pattern.rows();
  coloring.places.reserve(pattern.indices.size());
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    for (const int32_t j : pattern.row(i)) {
      const int64_t row_color = coloring.rows.of[i];
      const int64_t column_color = coloring.columns.of[j];
      const bool is_reverse = rows_come_first ? row_color != Colors::kNone : column_color == Colors::kNone;
      coloring.places.push_back(is_reverse ? first_reverse + row_color * pattern.columns + j
                                           : column_color * pattern.rows() + i);
    }
  }
  return coloring;
}

Coloring color_hessian(const Pattern& pattern) {
  Coloring plain = color_jacobian(pattern);
  std::optional<Colors> stars = color_stars(pattern);
  if (!stars || stars->count >= cost_of(plain)) return plain;
  Coloring coloring{.columns = std::move(*stars)};
  const Lines& color = coloring.columns.of;
  Lines crowding(coloring.columns.count);
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    for (const int32_t j : pattern.row(i)) ++crowding[color[j]];
    for (const int32_t j : pattern.row(i)) {
      // An entry that shares its colour with another of its row is read from its mirror image.
      const auto [row, column] = crowding[color[j]] == 1 ? std::pair(i, j) : std::pair(j, i);
      coloring.places.push_back(int64_t{color[column]} * pattern.rows() + row);
    }
    for (const int32_t j : pattern.row(i)) crowding[color[j]] = 0;
  }
  return coloring;
}

}  // namespace lamina::internal
