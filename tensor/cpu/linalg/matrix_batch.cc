#include <lamina/tensor/cpu/linalg/matrix_batch.h>

namespace lamina::internal::backend {
namespace {

int64_t stride_along(const Tensor& x, int dim) {
  return dim < x.dim() && x.shape()[dim] != 1 && x.numel() > 0 ? dense(x).strides()[dim] : 0;
}

}  // namespace

MatrixBatch::MatrixBatch(std::span<const Tensor> operands, const ResultTypes& results) {
  const int batch_rank = operands[0].dim() - 2;
  Dims walked;
  for (int dim = batch_rank - 1; dim >= 0; --dim) {
    const int64_t size = results[0].shape[dim];
    if (size == 0 || std::ranges::any_of(operands, [&](const Tensor& x) { return stride_along(x, dim) != 0; })) {
      walked.push_back(dim);
      sizes_.push_back(size);
    }
  }
  for (const Tensor& operand : operands) add(operand, batch_rank, walked);
  for (const auto& [shape, dtype] : results) {
    Dims order = dim_range(batch_rank, rank_of(shape));
    order.append(walked.begin(), walked.end());
    results_.push_back(uninitialized(shape, packed_strides(shape, order), dtype));
    add(results_.back(), batch_rank, walked);
  }
}

void MatrixBatch::add(const Tensor& x, int batch_rank, const Dims& walked) {
  const auto size = [&](int dim) { return dim < x.dim() ? x.shape()[dim] : 1; };
  const int64_t rows = size(batch_rank);
  const int64_t columns = size(batch_rank + 1);
  // A dim of size 1 can have any stride, so it gets the one that LAPACK expects.
  const int64_t row_stride = rows == 1 ? 1 : stride_along(x, batch_rank);
  const int64_t column_stride = columns == 1 ? rows : stride_along(x, batch_rank + 1);
  Layout layout{dense(x).bytes(), rows, columns, row_stride, column_stride, {}};
  for (const int dim : walked) layout.batch_strides.push_back(stride_along(x, dim));
  layouts_.push_back(std::move(layout));
}

}  // namespace lamina::internal::backend
