#pragma once

#include <cstddef>

namespace lamina {

/// Memory for tensors' elements, over the whole process.
struct MemoryStats {
  size_t current_bytes = 0;  ///< Held by live tensors.
  size_t peak_bytes = 0;     ///< The most that `current_bytes` has been since `reset_peak_memory`.
  size_t cached_bytes = 0;   ///< Freed, and kept for reuse.
};

MemoryStats memory_stats();

/// Starts the peak again from the current use.
void reset_peak_memory();

namespace internal {
/// Makes the peak at least `bytes`, so that a measurement can put back the one that it reset.
void raise_peak_memory(size_t bytes);
}  // namespace internal

/// Returns all cached memory to the system.
void empty_cache();

/// Bounds the cached memory, in place of the default: 2 GiB, and less where memory is short. The blocks that have been
/// unused for longest go first.
void set_cache_limit(size_t bytes);

}  // namespace lamina
