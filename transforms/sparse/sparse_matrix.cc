#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/scatter.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/transforms/sparse/sparse_matrix.h>
#include <lamina/transforms/vmap.h>

#include <algorithm>

namespace lamina {

using namespace internal;

namespace {

void check_ranks(const SparseMatrix& matrix) {
  if (matrix.row_offsets.dim() == 0 || matrix.row_offsets.size(-1) == 0 ||
      matrix.columns.dim() != matrix.row_offsets.dim())
    fail("row_offsets has shape ", matrix.row_offsets.shape(), " and columns ", matrix.columns.shape(),
         ", which is no sparse matrix.");
}

}  // namespace

SparseMatrix SparseMatrix::from_dense(const Tensor& matrix) {
  const Call call("SparseMatrix::from_dense");
  if (matrix.dim() != 2) fail("needs two dims, but got shape ", matrix.shape(), ".");
  const Tensor places = nonzero(matrix);
  const Tensor row = select(places, 1, 0);
  const Tensor column = select(places, 1, 1);
  return {searchsorted(row, arange(matrix.size(0) + 1, kInt64)).to(kInt32), column.to(kInt32), matrix[{row, column}],
          matrix.size(1)};
}

Tensor SparseMatrix::row_indices() const {
  const Call call("SparseMatrix::rows");
  check_ranks(*this);
  const Tensor entries = expand(arange(columns.size(-1), row_offsets.dtype()), columns.shape());
  return (searchsorted(row_offsets, entries, /*right=*/true) - 1).to(kInt32);
}

Tensor SparseMatrix::to_dense() const {
  if (row_offsets.dim() > 1) return vmap([](const SparseMatrix& one) { return one.to_dense(); })(*this);
  const Call call("SparseMatrix::to_dense");
  if (values.shape() != columns.shape())
    fail("values has shape ", values.shape(), ", but columns ", columns.shape(), ".");
  return index_put(zeros({num_rows(), num_columns}, values.dtype()), {row_indices(), columns}, values,
                   /*accumulate=*/true);
}

Tensor SparseMatrix::times(const Tensor& vector) const {
  const Call call("SparseMatrix::times");
  if (values.dim() != 1 || values.shape() != columns.shape() || vector.shape() != Shape{num_columns})
    fail("needs one matrix and a vector of ", num_columns, ", but got values of shape ", values.shape(), " and ",
         vector.shape(), ".");
  const Tensor terms = values * index_select(vector, 0, columns);
  return index_add(zeros({num_rows()}, terms.dtype()), 0, row_indices(), terms);
}

namespace internal {

Pattern pattern_of(const SparseMatrix& matrix) {
  check_ranks(matrix);
  if (matrix.row_offsets.dim() != 1 || matrix.row_offsets.dtype() != kInt32 || matrix.columns.dtype() != kInt32 ||
      matrix.num_columns < 0 || matrix.num_columns >= INT32_MAX)
    fail("needs one matrix, with row_offsets, columns and num_columns that are int32.");
  Pattern pattern{static_cast<int32_t>(matrix.num_columns), matrix.row_offsets.to_vector<int32_t>(),
                  matrix.columns.to_vector<int32_t>()};
  if (pattern.offsets[0] != 0 || pattern.offsets.back() != std::ssize(pattern.indices) ||
      !std::ranges::is_sorted(pattern.offsets))
    fail("row_offsets must rise from 0 to the number of entries.");
  for (int32_t i = 0; i < pattern.rows(); ++i) {
    const auto row = pattern.row(i);
    if (!row.empty() && (row.front() < 0 || row.back() >= pattern.columns ||
                         std::ranges::adjacent_find(row, std::greater_equal()) != row.end()))
      fail("the columns of row ", i, " must rise, and lie from 0 to ", pattern.columns - 1, ".");
  }
  return pattern;
}

SparseMatrix structure_of(const Pattern& pattern) {
  return {tensor(pattern.offsets), tensor(pattern.indices), Tensor(), pattern.columns};
}

}  // namespace internal
}  // namespace lamina
