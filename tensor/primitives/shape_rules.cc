#include <lamina/tensor/primitives/shape_rules.h>

namespace lamina::internal {
namespace {

using Operands = std::span<const Tensor>;

template <class AnyShape>
ResultTypes result(AnyShape&& shape, DType dtype) {
  return TensorType{std::forward<AnyShape>(shape), dtype};
}

ResultTypes like(const Tensor& x) { return result(x.shape(), x.dtype()); }

}  // namespace

Shape broadcast_shape(Operands operands) {
  Shape shape = operands[0].shape();
  for (const Tensor& operand : operands.subspan(1)) {
    if (operand.dim() > 0 && operand.shape() != shape) shape = broadcast_shapes(shape, operand.shape());
  }
  return shape;
}

bool is_concatenation(const Assemble& p) {
  int64_t next = 0;
  for (const Range& range : p.ranges) {
    if (range.start != next || (range.step != 1 && range.length > 1)) return false;
    next += range.length;
  }
  return next == p.size;
}

ResultTypes types_of(Operands tensors) {
  ResultTypes types;
  for (const Tensor& x : tensors) types.push_back(type_of(x));
  return types;
}

ResultTypes result_types(Primitive primitive, Operands operands) {
  ResultTypes types = primitive.visit([&](const auto& p) { return shape_rule(p, operands); });
  for (const TensorType& type : types) check_shape(type.shape);
  return types;
}

ResultTypes shape_rule(const Unary& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const Binary& p, Operands operands) {
  const bool compares = Binary::kRows[p.function].domain == Domain::kComparison;
  return result(broadcast_shape(operands), compares ? kBool : operands[0].dtype());
}

ResultTypes shape_rule(const Where& /*p*/, Operands operands) {
  return result(broadcast_shape(operands), operands[1].dtype());
}

ResultTypes shape_rule(const ProductSum& /*p*/, Operands operands) {
  return result(broadcast_shape(operands), operands[0].dtype());
}

ResultTypes shape_rule(const Cast& p, Operands operands) { return result(operands[0].shape(), p.dtype); }

ResultTypes shape_rule(const Pairs& p, Operands operands) {
  const Tensor& x = operands[0];
  if (p.to_complex) return result(without_dim(x.shape(), x.dim() - 1), complex_dtype(x.dtype()));
  return result(joined(x.shape(), {2}), real_dtype(x.dtype()));
}

ResultTypes shape_rule(const IncompleteGamma& /*p*/, Operands operands) {
  return result(broadcast_shape(operands), operands[0].dtype());
}

ResultTypes shape_rule(const Fourier& p, Operands operands) {
  const Tensor& x = operands[0];
  check_shape(joined(x.shape(), {2}));  // Complex numbers are handled as pairs.
  return result(with_size(x.shape(), p.dim, p.kind == Fourier::kOfReal ? p.size / 2 + 1 : p.size),
                p.kind == Fourier::kToReal ? real_dtype(x.dtype()) : complex_dtype(x.dtype()));
}

ResultTypes shape_rule(const RunningArgExtremum& /*p*/, Operands operands) {
  return result(operands[0].shape(), kInt64);
}

ResultTypes shape_rule(const Detach& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const Require& /*p*/, Operands /*operands*/) { return {}; }

ResultTypes shape_rule(const RequireIndices& /*p*/, Operands /*operands*/) { return {}; }

ResultTypes shape_rule(const Print& /*p*/, Operands /*operands*/) { return {}; }

ResultTypes shape_rule(const Iota& p, Operands /*operands*/) { return result(Shape{p.size}, kInt64); }

ResultTypes shape_rule(const MoveExamples& p, Operands operands) {
  const Tensor& x = operands[0];
  return result(p.joins ? with_dim(x.shape(), p.dim, p.count) : without_dim(x.shape(), p.dim), x.dtype());
}

ResultTypes shape_rule(const Reshape& p, Operands operands) { return result(p.shape, operands[0].dtype()); }

ResultTypes shape_rule(const Permute& p, Operands operands) {
  Shape shape;
  for (const int dim : p.dims) shape.push_back(operands[0].shape()[dim]);
  return result(std::move(shape), operands[0].dtype());
}

ResultTypes shape_rule(const Expand& p, Operands operands) { return result(p.shape, operands[0].dtype()); }

ResultTypes shape_rule(const Narrow& p, Operands operands) {
  return result(with_size(operands[0].shape(), p.dim, p.range.length), operands[0].dtype());
}

ResultTypes shape_rule(const Assemble& p, Operands operands) {
  return result(with_size(operands[0].shape(), p.dim, p.size), operands[0].dtype());
}

ResultTypes shape_rule(const Gather& p, Operands operands) {
  return result(broadcast_shapes(with_size(operands[0].shape(), p.dim, 1), operands[1].shape()), operands[0].dtype());
}

ResultTypes shape_rule(const ScatterAdd& p, Operands operands) { return result(p.shape, operands[0].dtype()); }

ResultTypes shape_rule(const Put& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const StandIn& /*p*/, Operands operands) { return like(operands[0]); }
ResultTypes shape_rule(const ScatterExtremum& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const Sum& p, Operands operands) {
  return result(reduced_shape(operands[0].shape(), p.dims, p.keepdim), operands[0].dtype());
}

ResultTypes shape_rule(const Contract& p, Operands operands) {
  Shape shape;
  for (const int label : p.result) {
    const bool in_lhs = contains(p.lhs, label);
    const Dims& labels = in_lhs ? p.lhs : p.rhs;
    shape.push_back(operands[in_lhs ? 0 : 1].shape()[std::ranges::find(labels, label) - labels.begin()]);
  }
  check_shape(shape);  // Before the kernel repacks an operand.
  return result(std::move(shape), operands[0].dtype());
}

ResultTypes shape_rule(const Cross& /*p*/, Operands operands) {
  return result(broadcast_shape(operands), operands[0].dtype());
}

ResultTypes shape_rule(const Extremum& p, Operands operands) {
  return result(reduced_shape(operands[0].shape(), p.dims, p.keepdim), operands[0].dtype());
}

ResultTypes shape_rule(const Norm& p, Operands operands) {
  return result(reduced_shape(operands[0].shape(), p.dims, p.keepdim), operands[0].dtype());
}

ResultTypes shape_rule(const ArgExtremum& p, Operands operands) {
  return result(with_size(operands[0].shape(), p.dim, 1), kInt64);
}

ResultTypes shape_rule(const Argsort& /*p*/, Operands operands) { return result(operands[0].shape(), kInt64); }

ResultTypes shape_rule(const Recurrence& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const SearchSorted& /*p*/, Operands operands) {
  return result(broadcast_shapes(with_size(operands[0].shape(), operands[0].dim() - 1, 1), operands[1].shape()),
                kInt64);
}

ResultTypes shape_rule(const Softmax& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const LogSumExp& p, Operands operands) {
  return result(with_size(operands[0].shape(), p.dim, 1), operands[0].dtype());
}

ResultTypes shape_rule(const CrossEntropy& /*p*/, Operands operands) {
  const DType dtype = operands[0].dtype();
  return {TensorType{operands[1].shape(), dtype}, TensorType{operands[0].shape(), dtype}};
}

ResultTypes shape_rule(const Standardize& p, Operands operands) {
  const Tensor& x = operands[0];
  return {TensorType{x.shape(), x.dtype()}, TensorType{with_size(x.shape(), p.dim, 1), x.dtype()}};
}

ResultTypes shape_rule(const RowSlope& /*p*/, Operands operands) { return like(operands[0]); }

ResultTypes shape_rule(const Convolution& p, Operands operands) {
  const Shape& a = operands[0].shape();
  const Shape& b = operands[1].shape();
  const DType dtype = operands[0].dtype();
  if (p.result == Convolution::kOutput)
    return result(with_axes({a[0], a[1], b[1]}, p.windows, &WindowAxis::output), dtype);
  if (p.result == Convolution::kInput)
    return result(with_axes({a[0], b[1], a[2] * p.groups}, p.windows, &WindowAxis::input), dtype);
  return result(with_axes({a[0], b[2], a[2] / p.groups}, p.windows, &WindowAxis::taps), dtype);
}

ResultTypes shape_rule(const MaxPool& p, Operands operands) {
  const Tensor& x = operands[0];
  const Shape shape = with_axes({x.size(0), x.size(1)}, p.windows, &WindowAxis::output);
  return {TensorType{shape, x.dtype()}, TensorType{shape, x.dtype() == kFloat32 ? kInt32 : kInt64}};
}

ResultTypes shape_rule(const SumPool& p, Operands operands) {
  const Tensor& x = operands[0];
  return result(with_axes({x.size(0), x.size(1)}, p.windows, p.transposed ? &WindowAxis::input : &WindowAxis::output),
                x.dtype());
}

ResultTypes shape_rule(const Random& p, Operands operands) {
  return result(joined(operands[0].shape(), p.shape), p.dtype);
}

}  // namespace lamina::internal
