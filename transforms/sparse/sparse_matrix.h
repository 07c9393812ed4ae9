#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/sparse/pattern.h>

namespace lamina {

/// A matrix by its rows, as in the CSR format. Row i has the entries from `row_offsets[i]` to before
/// `row_offsets[i + 1]`, in the order of their columns. It is a tree, so `vmap` gives each tensor a leading dim.
struct SparseMatrix {
  Tensor row_offsets;  ///< int32.
  Tensor columns;      ///< int32.
  Tensor values;
  int64_t num_columns = 0;
  LAMINA_FIELDS(row_offsets, columns, values, num_columns);

  /// The entries of `matrix` that are not zero. It reads the elements.
  static SparseMatrix from_dense(const Tensor& matrix);

  int64_t num_rows() const { return row_offsets.size(-1) - 1; }

  /// The row of each entry, as int32.
  Tensor row_indices() const;

  Tensor to_dense() const;

  /// Its product with a vector.
  Tensor times(const Tensor& vector) const;
};

namespace internal {

/// Reads the structure of one matrix, and checks it.
Pattern pattern_of(const SparseMatrix& matrix);

/// A matrix whose values are undefined.
SparseMatrix structure_of(const Pattern& pattern);

}  // namespace internal
}  // namespace lamina
