#include <lamina/functorch/batching/example_moves.h>
#include <lamina/functorch/batching/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/shape.h>

#include <utility>

namespace lamina::internal {

TensorList batch_rule(const MoveExamples& p, Batch& batch) {
  Tensor& x = batch.operands[0];
  if (!batch.batched[1]) return dispatch(MoveExamples{p.joins, p.dim + 1, p.count}, batch.operands);
  if (!p.joins) return movedim(x, p.dim, 0);
  batch.batched_results = {false};
  batch.add_batch_dim(0);
  return movedim(x, 0, p.dim);
}

Tensor join_examples(VmapLevel& level, Tensor x) {
  return apply_primitive(MoveExamples{/*joins=*/true, 0, level.examples().size}, std::move(x), level.token());
}

Tensor split_examples(VmapLevel& level, Tensor x) {
  return apply_primitive(MoveExamples{/*joins=*/false, 0, level.examples().size}, std::move(x), level.token());
}

}  // namespace lamina::internal
