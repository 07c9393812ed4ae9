#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

Tensor internal::contract(const Tensor& a, Dims a_labels, const Tensor& b, Dims b_labels, Dims result_labels) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const Contract product{std::move(a_labels), std::move(b_labels), std::move(result_labels)};
  return apply_primitive(product, a.to(dtype), b.to(dtype));
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Call call("matmul");
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    fail("cannot multiply shapes ", a.shape(), " and ", b.shape(), ".");
  }
  const auto batch_of = [](const Tensor& x) {
    return Shape(x.shape().begin(), x.shape().end() - std::min(x.dim(), 2));
  };
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const int row = rank_of(batch);
  const int column = row + 1;
  const int inner = row + 2;

  // An operand drops the batch dims along which it is broadcast, so that its gradient is summed inside the product.
  const auto labelled = [&](const Tensor& x, const Dims& matrix_labels) {
    const int batch_rank = std::max(x.dim() - 2, 0);
    Dims labels;
    Dims broadcast;
    for (int dim = 0; dim < batch_rank; ++dim) {
      const int label = rank_of(batch) - batch_rank + dim;
      if (x.size(dim) == batch[label]) {
        labels.push_back(label);
      } else {
        broadcast.push_back(dim);
      }
    }
    labels.append(matrix_labels.begin(), matrix_labels.end());
    return std::pair(squeeze(x, broadcast), labels);
  };
  const auto [left, left_labels] = labelled(a, a.dim() == 1 ? Dims{inner} : Dims{row, inner});
  const auto [right, right_labels] = labelled(b, b.dim() == 1 ? Dims{inner} : Dims{inner, column});
  Dims labels = dim_range(0, rank_of(batch));
  if (a.dim() > 1) labels.push_back(row);
  if (b.dim() > 1) labels.push_back(column);
  return contract(left, left_labels, right, right_labels, labels);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  const Call call("dot");
  if (a.dim() != 1 || a.shape() != b.shape()) {
    fail("needs two vectors of one length, but got shapes ", a.shape(), " and ", b.shape(), ".");
  }
  return contract(a, {0}, b, {0}, {});
}

Tensor outer(const Tensor& a, const Tensor& b) {
  const Call call("outer");
  if (a.dim() != 1 || b.dim() != 1) fail("needs two vectors, but got shapes ", a.shape(), " and ", b.shape(), ".");
  return contract(a, {0}, b, {1}, {0, 1});
}

Tensor tensordot(const Tensor& a, const Tensor& b, int count) {
  const Call call("tensordot");
  if (count < 0 || count > std::min(a.dim(), b.dim())) {
    fail("cannot sum over ", count, " dims of shapes ", a.shape(), " and ", b.shape(), ".");
  }
  return tensordot(a, b, dim_range(a.dim() - count, a.dim()), dim_range(0, count));
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& a_dims, const Dims& b_dims) {
  const Call call("tensordot");
  LAMINA_WIDEN_HALVES(tensordot, a, b, a_dims, b_dims);
  const Dims left = resolve_dims(a_dims, a.dim());
  const Dims right = resolve_dims(b_dims, b.dim());
  if (left.size() != right.size()) fail("dims ", a_dims, " and ", b_dims, " differ in length.");
  Dims b_labels = dim_range(a.dim(), a.dim() + b.dim());
  Shape a_shape = a.shape();
  Shape b_shape = b.shape();
  for (size_t i = 0; i < left.size(); ++i) {
    int64_t& a_size = a_shape[left[i]];
    int64_t& b_size = b_shape[right[i]];
    if (a_size != b_size && a_size != 1 && b_size != 1) {
      fail("dim ", left[i], " of shape ", a.shape(), " does not match dim ", right[i], " of shape ", b.shape(), ".");
    }
    if (a_size == 1) a_size = b_size;
    b_size = a_size;
    b_labels[right[i]] = left[i];
  }
  Dims labels;
  for (int label = 0; label < a.dim() + b.dim(); ++label) {
    if (label < a.dim() ? !contains(left, label) : contains(b_labels, label)) labels.push_back(label);
  }
  return contract(expand(a, a_shape), dim_range(0, a.dim()), expand(b, b_shape), b_labels, labels);
}

Tensor kron(const Tensor& a, const Tensor& b) {
  const Call call("kron");
  Shape spread_a;
  Shape spread_b;
  for (int dim = -std::max(a.dim(), b.dim()); dim < 0; ++dim) {
    const int64_t a_size = -dim <= a.dim() ? a.size(dim) : 1;
    const int64_t b_size = -dim <= b.dim() ? b.size(dim) : 1;
    spread_a = joined(spread_a, {a_size, 1});
    spread_b = joined(spread_b, {1, b_size});
  }
  const Tensor blocks = reshape(a, spread_a) * reshape(b, spread_b);
  Shape merged;
  for (int dim = 0; dim < blocks.dim(); dim += 2) merged.push_back(blocks.size(dim) * blocks.size(dim + 1));
  return reshape(blocks, merged);
}

}  // namespace lamina
