#pragma once

#include <lamina/tensor/core/ref.h>
#include <lamina/tensor/core/tensor.h>

#include <atomic>
#include <span>
#include <string>

namespace lamina::internal {

class Primitive;

/// One running call of a transformed function: a level of the thread's stack. Its identity is its address; `level`
/// only orders the live ones. Wrappers keep it allocated after the call has ended, so that they can tell.
class Interpreter : public Counted {
 public:
  /// Applies `primitive` to operands of which some wear this level's wrappers, and none an inner level's. It may
  /// move from them.
  virtual TensorList process(Primitive primitive, std::span<Tensor> operands) = 0;

  /// The key for a random operation that runs inside this level.
  virtual Tensor next_random_key();

  /// The name of the transform, for messages.
  virtual const char* name() const = 0;

  /// The innermost level running on this thread, or null.
  static Interpreter* innermost() { return innermost_; }
  Interpreter* parent() const { return parent_; }
  int level() const { return level_; }
  bool is_alive() const { return stack_.load(std::memory_order_relaxed) != nullptr; }
  bool is_on_this_thread() const { return stack_.load(std::memory_order_relaxed) == &innermost_; }

 protected:
  /// Pushes this level on the thread's stack, and pops it for good.
  void push();
  void pop() noexcept;

 private:
  static inline constinit thread_local Interpreter* innermost_ = nullptr;

  std::atomic<Interpreter* const*> stack_ = nullptr;
  Interpreter* parent_ = nullptr;
  int level_ = 0;
};

/// The key for a random operation inside `level`, which is null outside all transforms.
Tensor next_random_key(Interpreter* level);

/// A tensor as one level sees it. Its `value` wears only outer levels' wrappers.
class Wrapper : public TensorImpl {
 public:
  Interpreter& interpreter() const { return *interpreter_; }
  const Tensor& value() const { return value_; }

  /// Whether `value` is the very tensor that this stands for, so that it can be read, and can outlive the level.
  virtual bool is_transparent() const = 0;

  /// The start of its printed form, such as "BatchedTensor(level=1, batch_dim=0".
  virtual std::string describe() const = 0;

  /// Gives up `x`, a wrapper, for its value. If nobody else holds `x`, the value's memory stays reusable.
  static Tensor peel(Tensor&& x) {
    const Tensor owner = std::move(x);
    auto& wrapper = static_cast<Wrapper&>(TensorAccess::impl(owner));
    if (wrapper.unique()) return std::move(wrapper.value_);
    return wrapper.value_;
  }

 protected:
  Wrapper(Interpreter& interpreter, Shape&& shape, Tensor&& value)
      : TensorImpl(std::move(shape), value.dtype(), /*is_wrapper=*/true),
        interpreter_(Ref<Interpreter>::share(interpreter)),
        value_(std::move(value)) {}

 private:
  Ref<Interpreter> interpreter_;
  Tensor value_;
};

/// The outermost wrapper of `x`, live or not, or null.
inline const Wrapper* wrapper_of(const Tensor& x) {
  const TensorImpl& impl = TensorAccess::impl(x);
  return impl.is_wrapper() ? static_cast<const Wrapper*>(&impl) : nullptr;
}

/// Strips from `x` the wrappers of ended levels, and gives the outermost one that is left, or null. Throws if `x`
/// cannot be used here: it has leaked from a `vmap`, or belongs to another thread.
const Wrapper* live_wrapper(Tensor& x);

/// The plain tensor under all the wrappers of `x`. Throws unless they are transparent.
Tensor plain_value(Tensor x);

}  // namespace lamina::internal
