// Element (r, p, q) of the projection of a matrix G is a[r, p]ᵀ G b[r, q], for random vectors of signs a and b. So a
// gradient that is a sum of outer products can be projected from its factors, as `compile` finds by itself. One block
// would be a plain Kronecker product, whose error for a gradient of rank one falls only as the fourth root of `length`.

#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/nn/padding.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/transforms/attribution/projection.h>

#include <cmath>

namespace lamina::attribution {
namespace {

using namespace internal;

int64_t root_rounded_up(int64_t x) { return std::max<int64_t>(1, std::ceil(std::sqrt(static_cast<double>(x)))); }

/// The rows and columns of the matrix that holds a leaf. It parts the leaf's own dims as evenly as it can.
std::pair<int64_t, int64_t> matrix_for(const Shape& shape) {
  const int64_t count = numel_of(shape);
  int64_t best = 1;
  for (int64_t rows = 1; const int64_t size : shape) {
    rows *= size;
    if (count > 0 && rows + count / rows < best + count / best) best = rows;
  }
  // The signs for a thin matrix would outnumber its elements many times, so that is folded into a square.
  constexpr int64_t kThinnest = 32;
  if (std::min(best, count / best) >= kThinnest) return {best, count / best};
  const int64_t side = root_rounded_up(count);
  return {side, std::max<int64_t>(1, backend::ceil_div(count, side))};
}

Tensor as_matrix(const Tensor& x, int64_t rows, int64_t columns) {
  const int64_t missing = rows * columns - x.numel();
  return reshape(missing == 0 ? x : pad(flatten(x), {0, missing}), {rows, columns});
}

Tensor as_numbers(const Tensor& signs, DType dtype) { return 2 * signs.to(dtype) - 1; }

}  // namespace

Projection::Projection(const ProjectionOptions& options, const FlatTree& params) : length_(options.length) {
  const Call call("attribution::Projection");
  constexpr int64_t kMost = 1 << 24;
  if (length_ < 1 || length_ > kMost) fail("length must be from 1 to 2^24, but is ", length_, ".");
  if (options.width < 1 || options.width > kMost) fail("width must be from 1 to 2^24, but is ", options.width, ".");
  const int64_t side = std::min(backend::ceil_div(length_, options.width), root_rounded_up(length_));
  const int64_t blocks = backend::ceil_div(length_, side * side);
  const Tensors leaves = parameter_leaves(params);
  const Tensor keys = split_key(random_key(options.seed), 2 * std::ssize(leaves));
  for (int64_t drawn = 0; const Tensor& leaf : leaves) {
    const auto signs = [&](int64_t size) { return rand(select(keys, 0, drawn++), {blocks, side, size}) < 0.5; };
    const auto [rows, columns] = matrix_for(leaf.shape());
    factors_.push_back({leaf.shape(), signs(rows), signs(columns)});
  }
}

Tensor Projection::project(const FlatTree& tree) const {
  const Call call("attribution::Projection");
  if (tree.size() != factors_.size())
    fail("the tree has ", tree.size(), " tensors, but the projection was made for ", factors_.size(), ".");
  constexpr int kBlock = 0, kLeft = 1, kRight = 2, kRow = 3, kColumn = 4;
  Tensor total;
  for (size_t leaf = 0; const Tensor& given : parameter_leaves(tree)) {
    const auto& [shape, rows, columns] = factors_[leaf];
    if (given.shape() != shape) {
      fail(tree.name_leaf("the tree", leaf), " has shape ", given.shape(), ", but the projection was made for ", shape,
           ". It takes one example at a time, so use vmap for a batch.");
    }
    const Tensor x = as_matrix(widened(given), rows.size(2), columns.size(2));
    const Tensor half =
        contract(as_numbers(rows, x.dtype()), {kBlock, kLeft, kRow}, x, {kRow, kColumn}, {kBlock, kLeft, kColumn});
    const Tensor part = contract(half, {kBlock, kLeft, kColumn}, as_numbers(columns, x.dtype()),
                                 {kBlock, kRight, kColumn}, {kBlock, kLeft, kRight});
    total = leaf == 0 ? part : total + part;
    ++leaf;
  }
  return narrow(flatten(total), 0, 0, length_) / std::sqrt(static_cast<double>(length_));
}

}  // namespace lamina::attribution
