#include <lamina/functorch/levels/examples.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/solvers/whole_batch.h>

namespace lamina::internal {

bool splits_batch(const Tensor& predicate) {
  return !is_staging() && predicate.device() != kMeta && differs_by_example(predicate);
}

Tensor for_whole_batch(const Tensor& predicate) {
  if (!splits_batch(predicate)) return predicate;
  const Tensor all = all_examples(predicate).values;
  const auto at_once = Interpreter::stop_capturing();
  return any(all);
}

}  // namespace lamina::internal
