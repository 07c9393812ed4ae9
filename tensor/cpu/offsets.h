#pragma once

#include <cstdint>
#include <vector>

namespace lamina::internal::backend {

/// A table of element offsets, which lets a kernel walk any number of dims as one.
using Offsets = std::vector<int64_t>;

/// Each of `outer` followed by `count` positions `step` apart.
inline Offsets refined(const Offsets& outer, int64_t count, int64_t step) {
  Offsets offsets(outer.size() * count);
  auto next = offsets.begin();
  for (const int64_t first : outer) {
    for (int64_t i = 0; i < count; ++i) *next++ = first + i * step;
  }
  return offsets;
}

}  // namespace lamina::internal::backend
