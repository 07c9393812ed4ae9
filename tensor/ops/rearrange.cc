#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina {

using namespace internal;

namespace {

/// Each piece costs memory, even of a tensor that is empty or expanded and so has none.
std::vector<Tensor> room_for_pieces(int64_t count) {
  constexpr int64_t kMostPieces = 1 << 24;
  if (count > kMostPieces) fail("there can be at most 2^24 pieces, but this needs ", count, ".");
  try {
    return std::vector<Tensor>(count);
  } catch (const std::bad_alloc&) {
    fail(Cause::kResourceExhausted, "out of memory for ", count, " pieces.");
  }
}

int64_t repeated_size(int64_t size, int64_t repeats) {
  if (repeats < 0) fail("cannot repeat ", repeats, " times.");
  check_shape({size, repeats});
  return size * repeats;
}

/// `x` with `repeats` copies of its `dim`: whole ones in a row, or of each slice if `interleave`.
Tensor repeat_along(const Tensor& x, int dim, int64_t repeats, bool interleave) {
  if (repeated_size(x.size(dim), repeats) == x.size(dim)) return x;
  const int added = interleave ? dim + 1 : dim;
  return flatten(expand(unsqueeze(x, added), with_dim(x.shape(), added, repeats)), dim, dim + 1);
}

}  // namespace

std::vector<Tensor> split(const Tensor& x, int64_t size, Dim dim) {
  const Call call("split");
  const int64_t total = x.size(dim);
  if (size < 0 || (size == 0 && total > 0))
    fail("cannot split a dim of size ", total, " into pieces of size ", size, ".");
  std::vector<Tensor> pieces = room_for_pieces(total == 0 ? 1 : (total - 1) / size + 1);
  for (int64_t i = 0; i < std::ssize(pieces); ++i)
    pieces[i] = narrow(x, dim, i * size, std::min(size, total - i * size));
  return pieces;
}

std::vector<Tensor> split(const Tensor& x, const Shape& sizes, Dim dim) {
  const Call call("split");
  std::vector<Tensor> pieces;
  int64_t left = x.size(dim);
  for (const int64_t size : sizes) {
    if (size < 0 || size > left) break;
    pieces.push_back(narrow(x, dim, x.size(dim) - left, size));
    left -= size;
  }
  if (left != 0 || pieces.size() != sizes.size())
    fail("sizes ", sizes, " do not add up to dim ", dim, " of shape ", x.shape(), ".");
  return pieces;
}

std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, Dim dim) {
  const Call call("chunk");
  if (chunks < 1) fail("cannot make ", chunks, " chunks.");
  if (x.size(dim) > 0) return split(x, (x.size(dim) - 1) / chunks + 1, dim);
  std::vector<Tensor> pieces = room_for_pieces(chunks);
  std::ranges::fill(pieces, x);
  return pieces;
}

std::vector<Tensor> unbind(const Tensor& x, Dim dim) {
  const Call call("unbind");
  std::vector<Tensor> slices = room_for_pieces(x.size(dim));
  for (int64_t i = 0; i < x.size(dim); ++i) slices[i] = select(x, dim, i);
  return slices;
}

Tensor flip(const Tensor& x, const Dims& dims) {
  const Call call("flip");
  Tensor result = x;
  for (const int dim : resolve_dims(dims, x.dim())) {
    if (x.size(dim) > 1) result = apply_primitive(Narrow{dim, {x.size(dim) - 1, x.size(dim), -1}}, result);
  }
  return result;
}

Tensor roll(const Tensor& x, const Shape& shifts, const Dims& dims) {
  const Call call("roll");
  if (dims.is_all()) return reshape(roll(flatten(x), shifts, 0), x.shape());
  if (shifts.size() != dims.size()) fail("needs a shift for each of dims ", dims, ", but got ", shifts, ".");
  Tensor result = x;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t size = x.size(dims[i]);
    const int64_t shift = size == 0 ? 0 : (shifts[i] % size + size) % size;
    if (shift == 0) continue;
    result = cat({narrow(result, dims[i], size - shift, shift), narrow(result, dims[i], 0, size - shift)}, dims[i]);
  }
  return result;
}

Tensor repeat(const Tensor& x, const Shape& repeats) {
  const Call call("repeat");
  if (rank_of(repeats) < x.dim()) fail("needs a count for each dim of shape ", x.shape(), ", but got ", repeats, ".");
  Tensor result = x;
  while (result.dim() < rank_of(repeats)) result = unsqueeze(result, 0);
  Shape whole = result.shape();
  for (int dim = 0; dim < result.dim(); ++dim) whole[dim] = repeated_size(whole[dim], repeats[dim]);
  check_shape(whole);
  for (int dim = result.dim() - 1; dim >= 0; --dim)
    result = repeat_along(result, dim, repeats[dim], /*interleave=*/false);
  return result;
}

Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<Dim> dim) {
  const Call call("repeat_interleave");
  return repeat_along(dim ? x : flatten(x), dim ? existing_dim(x, *dim) : 0, repeats, /*interleave=*/true);
}

Tensor unfold(const Tensor& x, Dim dim, int64_t size, int64_t step) {
  const Call call("unfold");
  dim = resolve_dim(dim, x.dim());
  if (x.dim() == 0) return select(unfold(flatten(x), 0, size, step), 0, 0);
  if (size < 0 || size > x.size(dim) || step < 1) {
    fail("windows of size ", size, " and step ", step, " do not fit dim ", dim, " of shape ", x.shape(), ".");
  }
  check_shape(joined(with_size(x.shape(), dim, (x.size(dim) - size) / step + 1), size));
  const Tensor positions = unsqueeze(arange(0, x.size(dim) - size + 1, step, kInt64), 1) + arange(size, kInt64);
  return movedim(take(x, dim, positions, /*negative=*/false), dim + 1, -1);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshgridIndexing indexing) {
  const Call call("meshgrid");
  Shape grid;
  for (const Tensor& vector : vectors) {
    if (vector.dim() > 1) fail("needs vectors, but got shape ", vector.shape(), ".");
    grid.push_back(vector.numel());
  }
  std::vector<Tensor> coordinates(vectors.size());
  for (int dim = 0; dim < rank_of(grid); ++dim) {
    coordinates[dim] = expand(along_dim(vectors[dim], dim, rank_of(grid)), grid);
    if (indexing == kXY && grid.size() > 1) coordinates[dim] = transpose(coordinates[dim], 0, 1);
  }
  return coordinates;
}

}  // namespace lamina
