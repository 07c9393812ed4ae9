#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

Interpreter*& Interpreter::link_to(const Interpreter* end) {
  Interpreter** link = &capturing_;
  while (*link != end) link = &(*link)->outer_capturing_;
  return *link;
}

void Interpreter::push() {
  if (role_ == Role::kBeneath) {
    stack_.store(&innermost_, std::memory_order_relaxed);
    link_to(nullptr) = this;
    return;
  }
  parent_ = innermost_;
  depth_ = parent_ == nullptr ? 1 : parent_->depth_ + 1;
  if (const Interpreter* outer = parent()) {
    isolated_depth_ = outer->isolated_depth_;
    level_ = outer->level_;
    zeros_are_strong_ = outer->zeros_are_strong_;
  }
  if (is_visible()) ++level_;
  // Each level adds to the depth of every operation's calls.
  constexpr int kMaxDepth = 64;
  if (++isolated_depth_ > kMaxDepth) {
    const Call call(name());
    fail(Cause::kResourceExhausted, "transforms can nest at most ", kMaxDepth, " deep.");
  }
  stack_.store(&innermost_, std::memory_order_relaxed);
  innermost_ = this;
  outer_capturing_ = capturing_;
  if (role_ == Role::kCapturing || role_ == Role::kIsolating) capturing_ = this;
}

void Interpreter::pop() noexcept {
  if (role_ == Role::kBeneath) {
    link_to(this) = nullptr;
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
  if (outer_capturing_ != nullptr && role_ != Role::kIsolating) outer_capturing_->notice_ended(wrapper);
}

void Interpreter::notice_write() {
  if (outer_capturing_ != nullptr) outer_capturing_->notice_write();
}

void fail_uncomputed(const Interpreter& level) {
  fail(Cause::kFailedPrecondition, "got a tensor that was never computed: it escaped from a call of ", level.name(),
       " that has ended or failed. Return it from the function instead of storing it outside.");
}

const Wrapper* live_wrapper(Tensor& x) {
  while (const Wrapper* wrapper = wrapper_of(x)) {
    const Interpreter& interpreter = wrapper->interpreter();
    if (interpreter.is_on_this_thread()) return wrapper;
    if (interpreter.is_alive()) {
      fail(Cause::kFailedPrecondition, "got a tensor that belongs to a call of ", interpreter.name(),
           " on another thread. Use a transform's tensors only on the thread that runs it.");
    }
    if (wrapper->is_pending()) fail_uncomputed(interpreter);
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
  for (const Wrapper* wrapper = wrapper_of(x); wrapper != nullptr && wrapper->reveal();
       wrapper = wrapper_of(wrapper->value())) {
    const Interpreter& level = wrapper->interpreter();
    const bool is_hidden = barrier != nullptr && level.depth() < barrier->depth();
    if (level.is_on_this_thread() && !is_hidden) order += wrapper->derivative_order();
  }
  return order;
}

bool differs_by_example(const Tensor& x) {
  const Wrapper* wrapper = wrapper_of(x);
  return wrapper != nullptr && wrapper->reveal() && (wrapper->is_example() || differs_by_example(wrapper->value()));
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
