#pragma once

#include <lamina/transforms/sparse/pattern.h>

#include <vector>

namespace lamina::internal {

/// Lines of a matrix that have one colour are found by one product, with the sum of their unit vectors.
struct Colors {
  static constexpr int32_t kNone = -1;

  std::vector<int32_t> of{};
  int32_t count = 0;
};

/// Products from which each entry of a pattern can be read.
struct Coloring {
  Colors columns{};  ///< For forward mode.
  Colors rows{};     ///< For reverse mode.
  /// Where each entry lies in all the products, end to end, with those of forward mode first.
  std::vector<int64_t> places{};
};

/// Colours the columns or the rows. If a few of one kind are dense, they get the other kind of product.
Coloring color_jacobian(const Pattern& pattern);

/// For a symmetric matrix, of whose entries only one of each mirrored pair must show.
Coloring color_hessian(const Pattern& pattern);

}  // namespace lamina::internal
