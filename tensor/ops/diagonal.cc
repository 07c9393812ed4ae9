#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina {

using namespace internal;

namespace {

/// Where a diagonal lies in a flattened matrix.
Range diagonal_range(int64_t rows, int64_t columns, int64_t offset) {
  if (offset <= -rows || offset >= columns) return {0, 0};
  const int64_t length = offset >= 0 ? std::min(rows, columns - offset) : std::min(rows + offset, columns);
  return {offset >= 0 ? offset : -offset * columns, length, columns + 1};
}

Tensor triangle(const char* name, bool lower, const Tensor& x, int64_t offset) {
  const Call call(name);
  if (x.dim() < 2) fail("needs a matrix or a batch of them, but got shape ", x.shape(), ".");
  const Tensor above = arange(x.size(-1), kInt64) - unsqueeze(arange(x.size(-2), kInt64), 1);
  return where(lower ? above <= offset : above >= offset, x, false);
}

}  // namespace

Tensor diagonal(const Tensor& x) { return diagonal(x, 0); }

Tensor diagonal(const Tensor& x, int64_t offset, Dim dim1, Dim dim2) {
  const Call call("diagonal");
  if (x.dim() < 2) fail("needs at least two dims, but got shape ", x.shape(), ".");
  const Tensor flat = flatten(movedim(x, {dim1, dim2}, {-2, -1}), -2);
  return apply_primitive(Narrow{flat.dim() - 1, diagonal_range(x.size(dim1), x.size(dim2), offset)}, flat);
}

Tensor diag_embed(const Tensor& x) { return diag_embed(x, 0); }

Tensor diag_embed(const Tensor& x, int64_t offset, Dim dim1, Dim dim2) {
  const Call call("diag_embed");
  const int last = existing_dim(x, -1);
  const int64_t size = x.size(last) + std::abs(std::clamp(offset, INT64_MIN / 2, INT64_MAX / 2));
  check_shape({size, size});
  const Tensor flat = apply_primitive(Assemble{last, size * size, {diagonal_range(size, size, offset)}}, x);
  return movedim(unflatten(flat, last, {size, size}), {-2, -1}, {dim1, dim2});
}

Tensor diag(const Tensor& x) { return diag(x, 0); }

Tensor diag(const Tensor& x, int64_t offset) {
  const Call call("diag");
  if (x.dim() != 1 && x.dim() != 2) fail("needs a vector or a matrix, but got shape ", x.shape(), ".");
  return x.dim() == 1 ? diag_embed(x, offset) : diagonal(x, offset);
}

Tensor trace(const Tensor& x) {
  const Call call("trace");
  if (x.dim() != 2) fail("needs a matrix, but got shape ", x.shape(), ".");
  return sum(diagonal(x));
}

Tensor tril(const Tensor& x) { return tril(x, 0); }
Tensor tril(const Tensor& x, int64_t offset) { return triangle("tril", /*lower=*/true, x, offset); }
Tensor triu(const Tensor& x) { return triu(x, 0); }
Tensor triu(const Tensor& x, int64_t offset) { return triangle("triu", /*lower=*/false, x, offset); }

Tensor block_diag(const std::vector<Tensor>& blocks) {
  const Call call("block_diag");
  if (blocks.empty()) return zeros({1, 0});
  std::vector<Tensor> rows;
  int64_t width = 0;
  for (const Tensor& block : blocks) {
    if (block.dim() > 2) fail("a block can have at most two dims, but got shape ", block.shape(), ".");
    rows.push_back(block.dim() == 2 ? block : reshape(block, {1, block.numel()}));
    width += rows.back().size(1);
    check_shape(width);
  }
  int64_t start = 0;
  for (Tensor& row : rows) {
    const Range columns{start, row.size(1)};
    row = apply_primitive(Assemble{1, width, {columns}}, row);
    start += columns.length;
  }
  return cat(rows);
}

}  // namespace lamina
