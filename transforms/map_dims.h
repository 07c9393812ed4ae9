#pragma once

#include <lamina/transforms/misuse.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <concepts>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace lamina {
namespace internal {
class DimResolver;
struct Unmapped {};
}  // namespace internal

/// Stands in `in_dims` for an argument that all examples share, and in `out_dims` for such a result.
inline constexpr internal::Unmapped kUnmapped;

/// Where the examples lie in a tree: a dim for all its tensors, `kUnmapped`, or braces with an entry for each child.
class MapDims {
 public:
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  MapDims(T dim) : dim_(std::in_range<int>(+dim) ? static_cast<int>(dim) : std::numeric_limits<int>::max()) {}
  MapDims(internal::Unmapped /*unmapped*/) {}
  template <std::same_as<std::nullopt_t> T>
  MapDims(T /*none*/) {
    static_assert(internal::kNever<T>, "lamina: write kUnmapped for what all examples share.");
  }
  MapDims(std::initializer_list<MapDims> entries) : MapDims(std::vector<MapDims>(entries)) {}
  /// A list whose length is known only at run time.
  explicit MapDims(std::vector<MapDims> entries);

  MapDims(const MapDims& other);
  MapDims(MapDims&& other) noexcept;
  MapDims& operator=(const MapDims& other);
  MapDims& operator=(MapDims&& other) noexcept;
  ~MapDims();

 private:
  friend class internal::DimResolver;

  std::optional<int> dim_;
  bool is_list_ = false;
  std::vector<MapDims> entries_;
};

namespace internal {

/// A dim for each leaf, or nothing where it is unmapped.
using LeafDims = SmallVector<std::optional<int>, 16>;

class DimResolver {
 public:
  /// For the leaves of all the arguments, in order.
  static LeafDims for_arguments(const MapDims& in_dims, std::span<const FlatTree> arguments);
  static LeafDims for_result(const MapDims& out_dims, const FlatTree& result, bool is_tuple);

  /// Whether the result's first tensor is mapped.
  static bool maps_first(const MapDims& dims);

 private:
  static void resolve(const MapDims& dims, const Structure& node, const std::string& name, LeafDims& leaves);
};

}  // namespace internal
}  // namespace lamina
