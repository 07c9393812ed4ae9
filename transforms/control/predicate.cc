#include <lamina/functorch/branch_level.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/predicate.h>

namespace lamina::internal {

Predicate::Predicate(const char* call, const Tensor& pred) : call_(call) {
  const Call scope(call);
  if (pred.dtype() != kBool || pred.numel() != 1) {
    fail("the predicate must be one bool, but is ", pred.dtype(), " of shape ", pred.shape(),
         ". Reduce it with any or all, or choose element by element with where.");
  }
  value_ = reshape(pred, {});
  AllExamples all = all_examples(value_);
  levels_ = std::move(all.levels);
  known_ = all.values.device() != kMeta;
  if (!known_) return;
  const Tensor flags = cpu::contiguous(all.values);
  for (int64_t i = 0, count = flags.numel(); i < count; ++i) positions_[dense(flags).data<bool>()[i]].push_back(i);
}

Tensors Predicate::run_where(bool outcome, absl::FunctionRef<Tensors()> body) const {
  if (!known_ || !can_be(!outcome)) return body();
  return run_for_examples(call_, levels_, positions_[outcome], body);
}

Tensor Predicate::choose(const Tensor& if_true, const Tensor& if_false) const {
  const Call scope(call_);
  return &TensorAccess::impl(if_true) == &TensorAccess::impl(if_false) ? if_true : where(value_, if_true, if_false);
}

}  // namespace lamina::internal
