#pragma once

#include <lamina/transforms/exported/operations.h>

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace lamina::internal::exported {

/// A value of PyTorch's, which others may share memory with. Tensors here are values, so a write to a view makes a new
/// base, and other views of that are taken again when they are next read.
class Variable {
 public:
  using View = std::function<Tensor(const Tensor&)>;

  explicit Variable(Value value) : value_(std::move(value)) {}
  /// `value` is what `view` shows of `parent`.
  Variable(Value value, const std::shared_ptr<Variable>& parent, View view);

  /// What `detach` gives shares its parent's memory, but has derivatives of its own: those of what is written to it.
  static std::shared_ptr<Variable> detached(const Tensor& value, const std::shared_ptr<Variable>& parent);

  const Value& read();
  void write(const Tensor& result, bool has_no_grad);

 private:
  Tensor viewed(Tensor x, size_t first_view) const;
  /// `whole`, with `part` in the place that the views from `first_view` on show.
  Tensor with_part(const Tensor& whole, size_t first_view, const Tensor& part) const;

  Value value_;
  std::shared_ptr<Variable> base_;
  std::vector<std::shared_ptr<const View>> views_;
  int64_t writes_ = 0;               // To the base, when the value was taken.
  std::shared_ptr<Tensor> history_;  // Of the last `detach` among the views, if any.
  size_t views_to_history_ = 0;
};

}  // namespace lamina::internal::exported
