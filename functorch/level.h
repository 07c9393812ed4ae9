#pragma once

#include <lamina/functorch/introspection.h>
#include <lamina/tensor/core/interpreter.h>

#include <utility>

namespace lamina::internal {

/// The level of one of the transforms that users can see.
class Level : public Interpreter {
 public:
  Level(TransformKind kind, const char* name) : kind_(kind), name_(name) {}

  TransformKind kind() const { return kind_; }
  const char* name() const final { return name_; }

 protected:
  /// The outermost wrapper of `x` if it is this level's. All other tensors are constants here.
  template <class Own>
  Own* own_wrapper(const Tensor& x) const {
    const Wrapper* wrapper = wrapper_of(x);
    return wrapper != nullptr && &wrapper->interpreter() == this ? static_cast<Own*>(&TensorAccess::impl(x)) : nullptr;
  }

 private:
  template <class>
  friend class Running;

  TransformKind kind_;
  const char* name_;
};

/// Keeps a fresh level on this thread's stack for its own lifetime.
template <class SomeLevel>
class Running {
 public:
  template <class... Args>
  explicit Running(Args&&... args) : level_(Ref<SomeLevel>::make(std::forward<Args>(args)...)) {
    level_->push();
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { level_->pop(); }

  SomeLevel* operator->() const { return level_.get(); }

 private:
  Ref<SomeLevel> level_;
};

}  // namespace lamina::internal
