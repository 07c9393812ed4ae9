#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

void Interpreter::push() {
  if (role_ == Role::kRecording) {
    stack_.store(&innermost_, std::memory_order_relaxed);
    recording_ = this;
    return;
  }
  // Each level adds to the depth of every operation's calls.
  constexpr int kMaxDepth = 64;
  parent_ = innermost_;
  depth_ = parent_ == nullptr ? 1 : parent_->depth_ + 1;
  level_ = (parent_ == nullptr ? 0 : parent_->level_) + static_cast<int>(is_visible());
  if (depth_ > kMaxDepth) {
    const Call call(name());
    fail(Cause::kResourceExhausted, "transforms can nest at most ", kMaxDepth, " deep.");
  }
  stack_.store(&innermost_, std::memory_order_relaxed);
  innermost_ = this;
  outer_capturing_ = capturing_;
  if (role_ == Role::kCapturing) capturing_ = this;
}

void Interpreter::pop() noexcept {
  if (role_ == Role::kRecording) {
    recording_ = nullptr;
  } else {
    innermost_ = std::exchange(parent_, nullptr);
    capturing_ = std::exchange(outer_capturing_, nullptr);
  }
  stack_.store(nullptr, std::memory_order_relaxed);
}

Tensor Interpreter::next_random_key() {
  // Outer levels keep their keys, which therefore must not wear this level's wrappers.
  const ScopedValue outside(capturing_, capturing_ == this ? outer_capturing_ : capturing_);
  return internal::next_random_key(parent_);
}

void Interpreter::notice_ended(const Wrapper& wrapper) const {
  if (outer_capturing_ != nullptr) outer_capturing_->notice_ended(wrapper);
}

void fail_uncomputed() {
  fail(Cause::kFailedPrecondition, "got a tensor that was never computed, because its call of compile failed.");
}

const Wrapper* live_wrapper(Tensor& x) {
  while (const Wrapper* wrapper = wrapper_of(x)) {
    const Interpreter& interpreter = wrapper->interpreter();
    if (interpreter.is_on_this_thread()) return wrapper;
    if (interpreter.is_alive()) {
      fail(Cause::kFailedPrecondition, "got a tensor that belongs to a call of ", interpreter.name(),
           " on another thread. Use a transform's tensors only on the thread that runs it.");
    }
    if (wrapper->is_pending()) fail_uncomputed();
    if (!wrapper->is_transparent()) {
      fail(Cause::kFailedPrecondition, "got a tensor that escaped from a call of ", interpreter.name(),
           " that has ended. Return it from the function instead of storing it outside.");
    }
    if (Interpreter::capturing() != nullptr) Interpreter::capturing()->notice_ended(*wrapper);
    x = Wrapper::peel(std::move(x));
  }
  return nullptr;
}

int derivative_order(const Tensor& x) {
  if (wrapper_of(x) == nullptr) return 0;
  int order = 0;
  const Interpreter* barrier = Interpreter::innermost();
  while (barrier != nullptr && !barrier->hides_derivatives()) barrier = barrier->parent();
  for (const Wrapper* wrapper = wrapper_of(x); wrapper != nullptr && !wrapper->is_pending();
       wrapper = wrapper_of(wrapper->value())) {
    const Interpreter& level = wrapper->interpreter();
    const bool is_hidden = barrier != nullptr && level.depth() < barrier->depth();
    if (level.is_on_this_thread() && !is_hidden) order += wrapper->derivative_order();
  }
  return order;
}

bool differs_by_example(const Tensor& x) {
  const Wrapper* wrapper = wrapper_of(x);
  return wrapper != nullptr && !wrapper->is_pending() &&
         (wrapper->is_example() || differs_by_example(wrapper->value()));
}

Tensor plain_value(Tensor x) {
  while (const Wrapper* wrapper = live_wrapper(x)) {
    wrapper->check_readable();
    x = Wrapper::peel(std::move(x));
  }
  if (x.device() == kMeta) fail(Cause::kFailedPrecondition, "a tensor on the meta device has no elements to read.");
  dense(x).storage().check_unchanged();
  return x;
}

}  // namespace lamina::internal
