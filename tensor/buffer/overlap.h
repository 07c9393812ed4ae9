#pragma once

#include <lamina/tensor/core/dense.h>

#include <cstdint>

// Decides exactly whether strided views share memory.
namespace lamina::internal {

/// The question is NP-hard, so a search gives up after this many steps. Slices and transposes take a handful.
inline constexpr int64_t kOverlapWorkLimit = int64_t{1} << 20;

enum class Overlap : uint8_t { kNone, kSome, kUndecided };

/// The offsets 0, `step`, ..., `last` * `step`.
struct Progression {
  int64_t step;
  int64_t last;

  int64_t reach() const { return step * last; }
};

using Progressions = SmallVector<Progression, 8>;

/// The bytes that a plain tensor's elements occupy.
class Footprint {
 public:
  explicit Footprint(const DenseTensor& x);

  /// The lowest address, and the bytes from there to the end of the highest element: 0 if there is none.
  uintptr_t begin() const { return begin_; }
  int64_t span() const { return span_; }

  /// With memory cut into rows of `period` bytes, how many columns from that of `begin` hold all the elements.
  int64_t width_modulo(int64_t period) const;
  /// The period for which that is the smallest share of a row, as a matrix's row is for its column; or 1.
  int64_t period() const;

  /// Whether two of the elements are at one address.
  Overlap overlap_with_itself() const;
  /// Whether a byte belongs to both.
  Overlap overlap_with(const Footprint& other) const;

 private:
  uintptr_t begin_;
  int64_t span_ = 0;
  int64_t element_size_;
  Progressions dims_;  ///< In bytes, by rising step, and none is negative.
};

}  // namespace lamina::internal
