#pragma once

#include <cstring>

namespace lamina::internal::backend {

/// Four rows of four elements, in registers. Turning these is the quick way to transpose a matrix.
template <class T>
struct Square {
  using Row [[gnu::vector_size(4 * sizeof(T))]] = T;

  void load(int row, const void* from) { std::memcpy(&rows[row], from, sizeof(Row)); }
  void store(int row, void* to) const { std::memcpy(to, &rows[row], sizeof(Row)); }

  void transpose() {
    const Row upper_left = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
    const Row upper_right = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
    const Row lower_left = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
    const Row lower_right = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
    rows[0] = __builtin_shufflevector(upper_left, lower_left, 0, 1, 4, 5);
    rows[1] = __builtin_shufflevector(upper_left, lower_left, 2, 3, 6, 7);
    rows[2] = __builtin_shufflevector(upper_right, lower_right, 0, 1, 4, 5);
    rows[3] = __builtin_shufflevector(upper_right, lower_right, 2, 3, 6, 7);
  }

  Row rows[4];
};

}  // namespace lamina::internal::backend
