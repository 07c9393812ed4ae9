#pragma once

#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/linalg/matrix.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <span>

namespace lamina::internal::backend {

/// The matrices of a primitive's operands and results. Results are column-major, as LAPACK writes them. Along a dim
/// where every operand is broadcast, they are computed once and broadcast too.
class MatrixBatch {
 public:
  MatrixBatch(std::span<const Tensor> operands, const ResultTypes& results);

  int64_t count() const { return numel_of(sizes_); }
  TensorList take_results() { return std::move(results_); }

  /// The operands are numbered first, and then the results.
  template <class T>
  Matrix<T> matrix(size_t tensor, int64_t position) const {
    const Layout& x = layouts_[tensor];
    int64_t offset = 0;
    for (size_t dim = 0; dim < sizes_.size(); ++dim) {
      const int64_t outer = dim + 1 == sizes_.size() ? 0 : position / sizes_[dim];
      offset += (position - outer * sizes_[dim]) * x.batch_strides[dim];
      position = outer;
    }
    return {reinterpret_cast<T*>(x.first) + offset, x.rows, x.columns, x.row_stride, x.column_stride};
  }

 private:
  struct Layout {
    std::byte* first;
    int64_t rows, columns, row_stride, column_stride;
    Strides batch_strides;
  };

  void add(const Tensor& x, int batch_rank, const Dims& walked);

  Shape sizes_;  // Of the dims that are walked, innermost first.
  SmallVector<Layout, 6> layouts_;
  TensorList results_;
};

/// What a kernel works with at one position of the batch.
template <class T>
struct Matrices {
  const MatrixBatch& batch;
  size_t operand_count;
  int64_t position;
  Scratch<T>& scratch;

  template <class Element = T>
  Matrix<Element> operand(size_t index) const {
    return batch.matrix<Element>(index, position);
  }
  template <class Element = T>
  Matrix<Element> result(size_t index) const {
    return batch.matrix<Element>(operand_count + index, position);
  }
};

/// The results that `body(matrices)` fills at each position of the batch, on threads.
template <class Body>
TensorList map_matrices(std::span<const Tensor> operands, const ResultTypes& results, const Body& body) {
  MatrixBatch batch(operands, results);
  // An empty matrix can still have more rows or columns than a loop would ever get through.
  if (std::ranges::all_of(results, [](const TensorType& type) { return numel_of(type.shape) == 0; }))
    return batch.take_results();
  const int64_t rows = operands[0].size(-2);
  const int64_t columns = operands[0].size(-1);
  const int64_t cost = std::min(rows * columns, kGrain) * (8 + std::min({rows, columns, kGrain}));
  with_inexact_type(operands[0].dtype(), [&]<class T> {
    parallel_for(batch.count(), cost, [&](int64_t begin, int64_t end) {
      Scratch<T> scratch;
      for (int64_t position = begin; position < end; ++position) {
        scratch.reset();
        body(Matrices<T>{batch, operands.size(), position, scratch});
      }
    });
  });
  return batch.take_results();
}

}  // namespace lamina::internal::backend
