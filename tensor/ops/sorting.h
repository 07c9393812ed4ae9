#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

// Sorting. It is stable, and NaN is the largest value.
namespace lamina {

/// Elements picked along a dim, and where they were.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
  LAMINA_FIELDS(values, indices);
};

/// The indices that sort along `dim`.
Tensor argsort(const Tensor& x, int dim = -1, bool descending = false);

ValuesAndIndices sort(const Tensor& x, int dim = -1, bool descending = false);

/// The `k` largest or smallest elements along `dim`, in order.
ValuesAndIndices topk(const Tensor& x, int64_t k, int dim = -1, bool largest = true);

}  // namespace lamina
