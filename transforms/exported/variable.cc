#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/scatter.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/exported/variable.h>

#include <utility>

namespace lamina::internal::exported {
namespace {

Tensor with_derivative_of(const Tensor& other, const Tensor& value) {
  if (!is_floating_point(value.dtype())) return value;
  return detach(value) + where(isfinite(other), other - detach(other), 0);
}

}  // namespace

Variable::Variable(Value value, const std::shared_ptr<Variable>& parent, View view)
    : value_(std::move(value)),
      base_(parent->base_ != nullptr ? parent->base_ : parent),
      views_(parent->views_),
      writes_(base_->writes_),
      history_(parent->history_),
      views_to_history_(parent->views_to_history_) {
  constexpr size_t kMostViews = 1000;
  if (views_.size() == kMostViews) fail("it ends a chain of more than ", kMostViews, " views.");
  views_.push_back(std::make_shared<const View>(std::move(view)));
}

std::shared_ptr<Variable> Variable::detached(const Tensor& value, const std::shared_ptr<Variable>& parent) {
  const auto history = std::make_shared<Tensor>(value);
  const auto variable =
      std::make_shared<Variable>(value, parent, [history](const Tensor& x) { return with_derivative_of(*history, x); });
  variable->history_ = history;
  variable->views_to_history_ = variable->views_.size();
  return variable;
}

const Value& Variable::read() {
  if (base_ != nullptr && writes_ != base_->writes_) {
    writes_ = base_->writes_;
    value_ = viewed(base_->value_.as_tensor(), 0);
  }
  return value_;
}

void Variable::write(const Tensor& result, bool has_no_grad) {
  const Tensor before = read().as_tensor();
  const Tensor after = expand(result.to(before.dtype()), before.shape());
  if (history_ != nullptr && !has_no_grad) *history_ = with_part(*history_, views_to_history_, after);
  Variable& base = base_ != nullptr ? *base_ : *this;
  const Tensor old = base.value_.as_tensor();
  const Tensor whole = with_part(old, 0, after);
  // Autograd does not see such a write to the base, so its derivative is still that of the old value.
  base.value_ = has_no_grad || history_ != nullptr ? with_derivative_of(old, whole) : whole;
  ++base.writes_;
}

Tensor Variable::viewed(Tensor x, size_t first_view) const {
  for (size_t i = first_view; i < views_.size(); ++i) x = (*views_[i])(x);
  return x;
}

Tensor Variable::with_part(const Tensor& whole, size_t first_view, const Tensor& part) const {
  if (first_view == views_.size()) return part;
  const Tensor positions = viewed(reshape(arange(whole.numel(), kInt64), whole.shape()), first_view);
  return reshape(index_put(flatten(whole), positions, part), whole.shape());
}

}  // namespace lamina::internal::exported
