#include <lamina/tensor/primitives/shape_rules.h>

#include <algorithm>

namespace lamina::internal {
namespace {

using Operands = std::span<const Tensor>;

/// The type of a result that has `shape` for each matrix of the operands.
TensorType each(Operands operands, const Shape& shape) {
  Shape batch;
  for (const Tensor& x : operands) batch = broadcast_shapes(batch, Shape(x.shape().begin(), x.shape().end() - 2));
  return {joined(std::move(batch), shape), operands[0].dtype()};
}

TensorType as_real(TensorType type) { return {std::move(type.shape), real_dtype(type.dtype)}; }

TensorType each_like(Operands operands, const Tensor& x) { return each(operands, {x.size(-2), x.size(-1)}); }

}  // namespace

ResultTypes shape_rule(const Lu& /*p*/, Operands operands) {
  return {type_of(operands[0]), TensorType{each(operands, {operands[0].size(-2), 1}).shape, kInt64}};
}

ResultTypes shape_rule(const Solve& /*p*/, Operands operands) { return each_like(operands, operands[1]); }

ResultTypes shape_rule(const SolveTriangular& /*p*/, Operands operands) { return each_like(operands, operands[1]); }

ResultTypes shape_rule(const Determinant& p, Operands operands) {
  const TensorType number = each(operands, {});
  return p.log ? ResultTypes{number, as_real(number)} : ResultTypes{number};
}

ResultTypes shape_rule(const Diagonalize& /*p*/, Operands operands) {
  return {type_of(operands[0]), each(operands, {operands[0].size(-1), 1}), type_of(operands[0])};
}

ResultTypes shape_rule(const Cofactors& /*p*/, Operands operands) { return each_like(operands, operands[0]); }

ResultTypes shape_rule(const Cholesky& /*p*/, Operands operands) { return type_of(operands[0]); }

ResultTypes shape_rule(const Qr& p, Operands operands) {
  const int64_t rows = operands[0].size(-2);
  const int64_t columns = operands[0].size(-1);
  const int64_t inner = p.complete ? rows : std::min(rows, columns);
  return {each(operands, {rows, inner}), each(operands, {inner, columns})};
}

ResultTypes shape_rule(const Eigh& p, Operands operands) {
  const TensorType values = as_real(each(operands, operands[0].size(-1)));
  return p.vectors ? ResultTypes{values, type_of(operands[0])} : ResultTypes{values};
}

ResultTypes shape_rule(const Eig& /*p*/, Operands operands) {
  check_shape(joined(operands[0].shape(), {2}));  // Complex numbers are handled as pairs.
  const DType dtype = complex_dtype(operands[0].dtype());
  return {TensorType{each(operands, operands[0].size(-1)).shape, dtype}, TensorType{operands[0].shape(), dtype}};
}

ResultTypes shape_rule(const Svd& p, Operands operands) {
  const int64_t count = std::min(operands[0].size(-2), operands[0].size(-1));
  ResultTypes results = as_real(each(operands, count));
  if (p.vectors == Svd::kAbsent) return results;
  for (const int64_t size : {operands[0].size(-2), operands[0].size(-1)}) {
    results.push_back(each(operands, {size, p.vectors == Svd::kFull ? size : count}));
  }
  return results;
}

ResultTypes shape_rule(const PseudoInverse& /*p*/, Operands operands) { return type_of(operands[1]); }

ResultTypes shape_rule(const MatrixExp& /*p*/, Operands operands) { return type_of(operands[0]); }

ResultTypes shape_rule(const Nondifferentiable& /*p*/, Operands operands) { return type_of(operands[0]); }

}  // namespace lamina::internal
