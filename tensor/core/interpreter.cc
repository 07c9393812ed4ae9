#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

void Interpreter::push() {
  // Each level adds to the depth of every operation's calls.
  constexpr int kMaxLevel = 64;
  parent_ = innermost_;
  level_ = parent_ == nullptr ? 1 : parent_->level_ + 1;
  if (level_ > kMaxLevel) {
    const Call call(name());
    fail(Cause::kResourceExhausted, "transforms can nest at most ", kMaxLevel, " deep.");
  }
  stack_.store(&innermost_, std::memory_order_relaxed);
  innermost_ = this;
}

void Interpreter::pop() noexcept {
  innermost_ = parent_;
  parent_ = nullptr;
  stack_.store(nullptr, std::memory_order_relaxed);
}

Tensor Interpreter::next_random_key() { return internal::next_random_key(parent_); }

const Wrapper* live_wrapper(Tensor& x) {
  while (const Wrapper* wrapper = wrapper_of(x)) {
    const Interpreter& interpreter = wrapper->interpreter();
    if (interpreter.is_on_this_thread()) return wrapper;
    if (interpreter.is_alive()) {
      fail(Cause::kFailedPrecondition, "got a tensor that belongs to a call of ", interpreter.name(),
           " on another thread. Use a transform's tensors only on the thread that runs it.");
    }
    if (!wrapper->is_transparent()) {
      fail(Cause::kFailedPrecondition, "got a tensor that escaped from a call of ", interpreter.name(),
           " that has ended. Return it from the function instead of storing it outside.");
    }
    x = Wrapper::peel(std::move(x));
  }
  return nullptr;
}

Tensor plain_value(Tensor x) {
  while (const Wrapper* wrapper = live_wrapper(x)) {
    if (!wrapper->is_transparent()) {
      fail(Cause::kFailedPrecondition, "cannot read a value inside ", wrapper->interpreter().name(),
           ", where it differs from example to example. To branch on it, use where or cond.");
    }
    x = Wrapper::peel(std::move(x));
  }
  return x;
}

}  // namespace lamina::internal
