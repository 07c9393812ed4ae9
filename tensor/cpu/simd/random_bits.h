#pragma once

#include <cstdint>

namespace lamina::internal::backend {

/// Writes `count` numbers in [0, 1), from the high bits of Threefry at counters that are `step` apart. Each has as many
/// bits as its type holds.
void draw_uniform(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, float* out);
void draw_uniform(uint64_t key, uint64_t first_counter, uint32_t step, int32_t count, double* out);

}  // namespace lamina::internal::backend
