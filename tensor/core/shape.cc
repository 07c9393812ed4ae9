#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/shape.h>

#include <ostream>

namespace lamina {

size_t Shape::position_from_end(int64_t dim) const {
  if (dim < 0 && dim >= -std::ssize(*this)) return dim + size();
  const internal::Call call("Shape");
  internal::fail(internal::Cause::kOutOfRange, "dim ", dim, " is out of range for shape ", *this, ".");
}

std::string to_string(const Shape& shape) { return absl::StrCat("[", absl::StrJoin(shape, ", "), "]"); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const internal::Call call("broadcast_shapes");
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  int64_t* size = result.end() - shorter.size();
  for (const int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != *size && other != 1) internal::fail("shapes ", a, " and ", b, " do not broadcast together.");
    ++size;
  }
  internal::check_shape(result);
  return result;
}

namespace internal {

void check_shape(const Shape& shape) {
  if (rank_of(shape) > kMaxRank) {
    fail("a tensor can have at most ", kMaxRank, " dims, counting one for each vmap, but this needs ", shape.size(),
         ".");
  }
  // Small enough that no byte count or stride overflows. Sizes of 0 count as 1, since strides skip them.
  constexpr int64_t kMaxNumel = int64_t{1} << 56;
  int64_t numel = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("shape ", shape, " has a negative size.");
    if (__builtin_mul_overflow(numel, std::max<int64_t>(size, 1), &numel) || numel > kMaxNumel) {
      fail("shape ", shape, " is too large: a tensor can have at most 2^56 elements.");
    }
  }
}

int resolve_dim(int dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim < -count || dim >= count) {
    fail(Cause::kOutOfRange, "dim ", dim, " is out of range; expected ", -count, " to ", count - 1, ".");
  }
  return dim < 0 ? dim + count : dim;
}

Dims resolve_dims(const Dims& dims, int rank) {
  if (dims.is_all()) return dim_range(0, rank);
  Dims resolved;
  for (const int dim : dims) {
    const int index = resolve_dim(dim, rank);
    if (contains(resolved, index)) fail("dim ", index, " is listed twice.");
    resolved.push_back(index);
  }
  if (rank == 0) resolved.resize(0);
  return resolved;
}

Dims dim_range(int first, int last) {
  Dims dims;
  for (int dim = first; dim < last; ++dim) dims.push_back(dim);
  return dims;
}

Shape with_size(Shape shape, int dim, int64_t size) {
  shape[dim] = size;
  return shape;
}

Shape with_dim(const Shape& shape, int dim, int64_t size) {
  Shape result(shape.begin(), shape.begin() + dim);
  result.push_back(size);
  result.append(shape.begin() + dim, shape.end());
  return result;
}

Shape without_dim(const Shape& shape, int dim) {
  Shape result(shape.begin(), shape.begin() + dim);
  result.append(shape.begin() + dim + 1, shape.end());
  return result;
}

Shape joined(Shape a, const Shape& b) {
  a.append(b.begin(), b.end());
  return a;
}

Shape index_at(int64_t position, const Shape& shape) {
  Shape index = shape;
  for (int dim = rank_of(shape) - 1; dim >= 0; --dim) {
    index[dim] = position % shape[dim];
    position /= shape[dim];
  }
  return index;
}

Shape reduced_shape(const Shape& shape, const Dims& dims, bool keepdim) {
  Shape result;
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    if (!contains(dims, dim)) {
      result.push_back(shape[dim]);
    } else if (keepdim) {
      result.push_back(1);
    }
  }
  return result;
}

}  // namespace internal
}  // namespace lamina
