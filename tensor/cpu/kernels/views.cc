// The primitives that rearrange elements: as views where possible.
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/map.h>

#include <numeric>
#include <optional>

namespace lamina::internal::backend {
namespace {

Tensor narrowed(const DenseTensor& x, int dim, const Range& range) {
  const int64_t stride = x.strides()[dim];
  return x.view(with_size(x.shape(), dim, range.length),
                with_size(x.strides(), dim, range.length > 1 ? stride * range.step : stride), range.start * stride);
}

/// Strides for `shape` that order its dims as the largest of `pieces` does. Dims it says nothing of go outermost.
Strides layout_of_pieces(const Shape& shape, std::span<const Tensor> pieces) {
  const Tensor& largest = *std::ranges::max_element(pieces, {}, &Tensor::numel);
  Walk walk(largest.shape());
  walk.set(0, dense(largest));
  const Dims all = dim_range(0, largest.dim());
  Dims order = walk.by_stride(all);
  if (order == Walk(largest.shape()).by_stride(all)) return row_major_strides(shape);
  for (int dim = largest.dim() - 1; dim >= 0; --dim) {
    if (!contains(order, dim)) order.push_back(dim);
  }
  return packed_strides(shape, order);
}

}  // namespace

TensorList kernel(const Reshape& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const Tensor& x = operands[0];
  if (dense(x).is_contiguous()) return dense(x).view(p.shape, row_major_strides(p.shape));
  if (std::optional<Strides> strides = strides_for_reshape(x.shape(), dense(x).strides(), p.shape))
    return dense(x).view(p.shape, std::move(*strides));
  return dense(backend::contiguous(x)).view(p.shape, row_major_strides(p.shape));
}

TensorList kernel(const Permute& p, std::span<Tensor> operands, ResultTypes&& results) {
  const DenseTensor& x = dense(operands[0]);
  Strides strides;
  for (const int dim : p.dims) strides.push_back(x.strides()[dim]);
  return x.view(std::move(results[0].shape), std::move(strides));
}

TensorList kernel(const Expand& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const DenseTensor& x = dense(operands[0]);
  Strides strides;
  strides.resize(p.shape.size() - x.shape().size(), 0);
  for (size_t dim = 0; dim < x.shape().size(); ++dim) strides.push_back(x.shape()[dim] == 1 ? 0 : x.strides()[dim]);
  return x.view(p.shape, std::move(strides));
}

TensorList kernel(const Narrow& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  return narrowed(dense(operands[0]), p.dim, p.range);
}

TensorList kernel(const Assemble& p, std::span<Tensor> operands, ResultTypes&& results) {
  const auto& [shape, dtype] = results[0];
  Tensor out = uninitialized(shape, layout_of_pieces(shape, operands), dtype);
  const bool partition = is_concatenation(p);
  if (!partition) copy_into(out, filled({}, 0, dtype));
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor part = narrowed(dense(out), p.dim, p.ranges[i]);
    if (partition || i == 0) {
      copy_into(part, operands[i]);
    } else {
      map_into(part, binary_kernel(Binary::kAdd, dtype), std::array{part, operands[i]});
    }
  }
  return out;
}

TensorList kernel(const Pairs& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor x = std::move(operands[0]);
  if (!p.to_complex) return pairs_in(x);
  const auto outer_strides = [&] { return without_dim(dense(x).strides(), x.dim() - 1); };
  const auto is_odd = [](int64_t stride) { return stride % 2 != 0; };
  if (dense(x).strides().back() != 1 || std::ranges::any_of(outer_strides(), is_odd))
    x = repacked(x, innermost(x.dim() - 1, x.dim()));
  Strides strides = outer_strides();
  for (int64_t& stride : strides) stride /= 2;
  return dense(x).view_as(results[0].dtype, std::move(results[0].shape), std::move(strides));
}

TensorList kernel(const StandIn& /*p*/, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const DenseTensor& x = dense(operands[0]);
  const int64_t first = first_true(operands[1]) % x.shape()[0];
  return x.view(x.shape(), with_size(x.strides(), 0, 0), first * x.strides()[0]);
}

TensorList kernel(const Iota& p, std::span<Tensor> /*operands*/, ResultTypes&& /*results*/) {
  Tensor out = uninitialized({p.size}, kInt64);
  std::iota(dense(out).data<int64_t>(), dense(out).data<int64_t>() + p.size, int64_t{0});
  return out;
}

}  // namespace lamina::internal::backend
