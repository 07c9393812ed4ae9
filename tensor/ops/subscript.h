#pragma once

#include <lamina/tensor/core/tensor.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>
#include <vector>

// What goes between the brackets of `x[...]`.
namespace lamina {
namespace internal {
class Selection;
}

/// Python's `start:stop:step`. `Slice()` is a whole dim, and `Slice({}, {}, -1)` reverses it.
struct Slice {
  explicit Slice(std::optional<int64_t> start = {}, std::optional<int64_t> stop = {}, int64_t step = 1)
      : start(start), stop(stop), step(step) {}

  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step;
};

/// Python's `None`, which adds a dim of size 1, and `...`, which stands for as many whole dims as are left over.
enum class IndexMarker : uint8_t { kNewAxis, kEllipsis };
using enum IndexMarker;

/// One entry of an index: an integer, a slice, a marker, or a tensor of integers or bools.
class IndexEntry {
 public:
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  IndexEntry(T position) : kind_(Kind::kPosition), slice_(internal::saturated<int64_t>(position)) {}
  IndexEntry(Slice slice) : kind_(Kind::kSlice), slice_(slice) {}
  IndexEntry(IndexMarker marker) : kind_(marker == kNewAxis ? Kind::kNewDim : Kind::kRest) {}
  IndexEntry(Tensor tensor) : kind_(Kind::kTensor), tensor_(std::move(tensor)) {}

 private:
  friend class internal::Selection;
  enum class Kind : uint8_t { kPosition, kSlice, kNewDim, kRest, kTensor };

  Kind kind_;
  Slice slice_;
  Tensor tensor_;
};

/// One entry, or several in braces.
class Index {
 public:
  template <std::convertible_to<IndexEntry> Entry>
  Index(Entry entry) : entries_(IndexEntry(std::move(entry))) {}
  Index(std::initializer_list<IndexEntry> entries) : entries_(entries.begin(), entries.end()) {}
  template <std::convertible_to<IndexEntry> Entry>
    requires(!std::integral<Entry>)  // NumPy would read a list of integers as one tensor.
  Index(const std::vector<Entry>& entries) : entries_(entries.begin(), entries.end()) {}

 private:
  friend class internal::Selection;

  internal::SmallVector<IndexEntry, 2> entries_;
};

}  // namespace lamina
