#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lamina::internal {

/// Where a matrix can be other than zero, by rows. The columns of a row are in order.
struct Pattern {
  int32_t rows() const { return static_cast<int32_t>(offsets.size() - 1); }
  std::span<const int32_t> row(int32_t i) const {
    return {indices.data() + offsets[i], indices.data() + offsets[i + 1]};
  }

  /// The place in `indices` of an entry that exists.
  int32_t place_of(int32_t i, int32_t column) const;

  bool operator==(const Pattern&) const = default;

  int32_t columns = 0;
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> indices{};
};

Pattern transposed(const Pattern& pattern);

/// The entries of a square pattern whose mirror images it has too.
Pattern mirrored_entries(const Pattern& pattern);

}  // namespace lamina::internal
