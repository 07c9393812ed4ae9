#include <lamina/functorch/levels/branch_level.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/predicate.h>

namespace lamina::internal {

Tensor checked_predicate(const char* call, const Tensor& pred) {
  const Call scope(call);
  if (pred.dtype() != kBool || pred.numel() != 1) {
    fail("the predicate must be one bool, but is ", pred.dtype(), " of shape ", pred.shape(),
         ". Reduce it with any or all, or choose element by element with where.");
  }
  return reshape(pred, {});
}

Predicate::Predicate(const char* call, const Tensor& pred) : call_(call), value_(checked_predicate(call, pred)) {
  const Call scope(call);
  AllExamples all = all_examples(value_);
  levels_ = std::move(all.levels);
  const Tensor flags = backend::contiguous(all.values);
  for (int64_t i = 0, count = flags.numel(); i < count; ++i) positions_[dense(flags).data<bool>()[i]].push_back(i);
}

Tensors Predicate::run_where(bool outcome, absl::FunctionRef<Tensors()> body) const {
  if (!can_be(!outcome)) return body();
  return run_for_examples(call_, levels_, positions_[outcome], body);
}

Tensor Predicate::choose(const Tensor& if_true, const Tensor& if_false) const {
  const Call scope(call_);
  return is_same_tensor(if_true, if_false) ? if_true : where(value_, if_true, if_false);
}

std::optional<Predicate> known_predicate(const char* call, const Tensor& pred) {
  if (!pred.defined() || !depends_on_staged_arguments(pred)) {
    Predicate predicate(call, pred);
    if (!predicate.is_mapped() || !is_staging()) return predicate;
  }
  return std::nullopt;
}

}  // namespace lamina::internal
