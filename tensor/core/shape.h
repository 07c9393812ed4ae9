#pragma once

#include <lamina/tensor/core/small_vector.h>

#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace lamina {

/// The most dims a tensor can have, counting one for each `vmap` around it.
inline constexpr int kMaxRank = 32;

/// One dim of a tensor: any integer, of which negative ones count from the end. Unlike an `int`, it never takes a wider
/// integer that is out of range for a valid dim.
class Dim {
 public:
  template <std::integral T>
  constexpr Dim(T dim) : dim_(internal::saturated<int>(dim)) {}
  template <class T>
    requires(!std::integral<T> && !std::floating_point<T> && !std::same_as<T, Dim> && std::is_convertible_v<T, int64_t>)
  constexpr Dim(const T& dim) : Dim(static_cast<int64_t>(dim)) {}

  constexpr operator int() const { return dim_; }

 private:
  int dim_;
};

/// The size of each dim: `{2, 3}`, one size, or a vector. It has `size`, `begin`, `end`, `[]` and `push_back`, and
/// converts to a `std::vector<int64_t>`.
class Shape : public internal::SmallVector<int64_t, 6> {
 public:
  using SmallVector::SmallVector;
  Shape() noexcept {}  // NOLINT(modernize-use-equals-default): `Shape{}` need not zero the inline sizes.
  template <std::integral T>
  Shape(const std::vector<T>& sizes) : SmallVector(sizes.begin(), sizes.end()) {}
  Shape(std::same_as<bool> auto flag) = delete;

  /// Negative dims count from the end, and one that is out of range is an error.
  int64_t& operator[](std::integral auto dim) { return data()[position_of(dim)]; }
  const int64_t& operator[](std::integral auto dim) const { return data()[position_of(dim)]; }

  int64_t operator[](Dim dim) const { return (*this)[static_cast<int>(dim)]; }

  operator std::vector<int64_t>() const { return {begin(), end()}; }
  friend bool operator==(const Shape& a, const Shape& b) { return a.equals(b); }

 private:
  size_t position_of(int64_t dim) const { return static_cast<size_t>(dim) < size() ? dim : position_from_end(dim); }
  [[gnu::cold]] size_t position_from_end(int64_t dim) const;
};

/// Stands for every dim where `Dims` is expected: `sum(x, kAllDims, /*keepdim=*/true)`.
struct AllDims {};
inline constexpr AllDims kAllDims;

/// Some dims of a tensor: one dim, `{0, -1}`, a vector, or `kAllDims`. Negative dims count from the end.
class Dims : public internal::SmallVector<int, 8> {
 public:
  using SmallVector::SmallVector;
  Dims() noexcept {}  // NOLINT(modernize-use-equals-default): as for Shape.
  template <std::same_as<Dim>... Each>
    requires(sizeof...(Each) > 0)
  Dims(Each... dims) : SmallVector(static_cast<int>(dims)...) {}
  Dims(AllDims /*all*/) : all_(true) {}
  template <std::integral T>
  Dims(const std::vector<T>& dims) : SmallVector(dims.begin(), dims.end()) {}
  /// `sum(x, true)` would reduce dim 1. To keep the dims, write `sum(x, kAllDims, true)`.
  Dims(std::same_as<bool> auto keepdim) = delete;

  /// Whether this is `kAllDims`, which lists none.
  bool is_all() const { return all_; }
  friend bool operator==(const Dims& a, const Dims& b) { return a.all_ == b.all_ && a.equals(b); }

 private:
  bool all_ = false;
};

/// Such as "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// The shape to which both `a` and `b` broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);

namespace internal {

inline int rank_of(const Shape& shape) { return static_cast<int>(shape.size()); }

/// The product of the sizes of a valid shape.
inline int64_t numel_of(const Shape& shape) {
  int64_t numel = 1;
  for (const int64_t size : shape) numel *= size;
  return numel;
}

/// Refuses negative sizes, too many dims, and more elements than memory could be asked for.
void check_shape(const Shape& shape);

/// `dim` as an index in [0, rank). As in PyTorch, a 0-d tensor accepts 0 and -1.
int resolve_dim(int dim, int rank);

/// Each of `dims` resolved, in their order; they must differ. A 0-d tensor has none.
Dims resolve_dims(const Dims& dims, int rank);

/// `first`, ..., `last` - 1.
Dims dim_range(int first, int last);

inline bool contains(const Dims& dims, int dim) { return std::ranges::find(dims, dim) != dims.end(); }

/// `shape` with one size replaced, inserted or removed.
Shape with_size(Shape shape, int dim, int64_t size);
Shape with_dim(const Shape& shape, int dim, int64_t size);
Shape without_dim(const Shape& shape, int dim);

/// The sizes of `a`, then those of `b`.
Shape joined(Shape a, const Shape& b);

/// The index of the element at a row-major `position`.
Shape index_at(int64_t position, const Shape& shape);

/// `shape` once `dims` are reduced: dropped, or kept with size 1.
Shape reduced_shape(const Shape& shape, const Dims& dims, bool keepdim);

}  // namespace internal
}  // namespace lamina
