#pragma once

#include <lamina/functorch/introspection.h>
#include <lamina/tensor/core/interpreter.h>

#include <utility>

namespace lamina::internal {

/// The level of one of the transforms that users can see, or of a piece of machinery that they cannot.
class Level : public Interpreter {
 public:
  /// The transform whose wrappers this level's are like, if there is one.
  std::optional<TransformKind> kind() const { return kind_; }

  /// False if this level is sure never to follow the derivative of one of its wrappers, now or from a record.
  virtual bool may_follow(const Wrapper& /*wrapper*/) const { return true; }

  Tensors recompute(const LeafFunction& f, Tensors operands) const final;

  /// Called as the level ends.
  virtual void finish() noexcept {}

 protected:
  Level(std::optional<TransformKind> kind, const char* name, Role role = Role::kVisible)
      : Interpreter(name, role), kind_(kind) {}

 private:
  template <class>
  friend class Running;

  std::optional<TransformKind> kind_;
};

inline const Level& level_of(const Wrapper& wrapper) { return static_cast<const Level&>(wrapper.interpreter()); }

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
  ~Running() {
    level_->pop();
    level_->finish();
  }

  SomeLevel* operator->() const { return level_.get(); }
  SomeLevel& operator*() const { return *level_; }

 private:
  Ref<SomeLevel> level_;
};

}  // namespace lamina::internal
