// The primitives of linear algebra take batches already, and their operands broadcast.
#include <lamina/functorch/batching/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

TensorList broadcasting(Primitive primitive, Batch& batch) {
  for (int i = 0; i < std::ssize(batch.operands); ++i) batch.add_unit_dim(i);
  return dispatch(primitive, batch.operands);
}

/// For a primitive whose result is one of its operands.
TensorList passing_through(Primitive primitive, int operand, Batch& batch) {
  batch.add_batch_dim(operand);
  batch.batched[operand] = true;
  return broadcasting(primitive, batch);
}

/// Examples that share the matrix become more columns of one right-hand side, which is operand 1.
TensorList solving(Primitive primitive, Batch& batch) {
  if (!batch.batched[1] || std::ranges::count(batch.batched, true) > 1) return broadcasting(primitive, batch);
  Tensor& b = batch.operands[1];
  const int64_t columns = b.size(-1);
  b = flatten(movedim(b, 0, -2), -2);
  const Tensor x = dispatch(primitive, batch.operands).front();
  return movedim(reshape(x, joined(without_dim(x.shape(), x.dim() - 1), {batch.size, columns})), -2, 0);
}

}  // namespace

TensorList batch_rule(const Lu& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Determinant& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Diagonalize& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Cofactors& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Cholesky& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Qr& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Eigh& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Eig& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const Svd& p, Batch& batch) { return broadcasting(p, batch); }
TensorList batch_rule(const MatrixExp& p, Batch& batch) { return broadcasting(p, batch); }

TensorList batch_rule(const Solve& p, Batch& batch) { return solving(p, batch); }
TensorList batch_rule(const SolveTriangular& p, Batch& batch) { return solving(p, batch); }

TensorList batch_rule(const PseudoInverse& p, Batch& batch) { return passing_through(p, 1, batch); }
TensorList batch_rule(const Nondifferentiable& p, Batch& batch) { return passing_through(p, 0, batch); }

}  // namespace lamina::internal
