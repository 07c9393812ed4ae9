#pragma once

#include <lamina/tensor/core/ref.h>
#include <lamina/tensor/core/scoped_value.h>
#include <lamina/tensor/core/tensor.h>
#include <array>

#include <atomic>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace lamina {

enum class TransformKind : uint8_t { kVmap, kGrad, kJvp };

}  // namespace lamina

namespace lamina::internal {

class Primitive;
class Wrapper;

using LeafFunction = std::function<Tensors(const Tensors&)>;

/// One running call of a transformed function: a level of the thread's stack. Its identity is its address; `depth`
/// only orders the live ones. Wrappers keep it allocated after the call has ended, so that they can tell.
class Interpreter : public Counted {
 public:
  enum class Role : uint8_t {
    kVisible,    ///< A transform that users can ask about. It is sent the operations on its own wrappers.
    kHidden,     ///< The same, but users cannot see it.
    kCapturing,  ///< Hidden, and sent every operation inside it, even on tensors that the function only captured.
    kIsolating,  ///< Capturing, and what runs inside it can tell nothing of the levels outside.
    kBeneath,    ///< Capturing, but outside all other levels wherever it starts: it is sent what the kernels would be.
  };

  /// Applies `primitive` to operands of which none wears an inner level's wrapper. It may move from them. A level
  /// that neither wraps nor captures is never asked.
  virtual TensorList process(Primitive primitive, std::span<Tensor> operands);

  /// The key for a random operation that runs inside this level.
  virtual Tensor next_random_key();

  /// Tells a capturing level that a wrapper of an ended level is being used inside it.
  virtual void notice_ended(const Wrapper& wrapper) const;

  /// Whether outer levels follow no derivative through what runs inside this one.
  virtual bool hides_derivatives() const { return false; }

  /// The highest derivative that this level takes, if it takes any.
  virtual int highest_derivative() const { return 1; }

  /// How many examples this level runs at once.
  virtual int64_t batch_size() const { return 1; }

  /// False if this level is sure never to follow the derivative of one of its wrappers, now or from a record.
  virtual bool may_follow(const Wrapper& /*wrapper*/) const { return true; }

  /// Tells a capturing level that memory which its operands may view is about to change.
  virtual void notice_write();

  /// Called as the level ends.
  virtual void finish() noexcept {}

  /// Sends operations on plain tensors straight to their kernels until the end of the scope.
  [[nodiscard]] static ScopedValue<Interpreter*> stop_capturing() { return {capturing_, nullptr}; }

  /// The name of the transform, for messages.
  const char* name() const { return name_; }
  bool is_visible() const { return role_ == Role::kVisible; }

  /// The transform whose wrappers this level's are like, if there is one.
  std::optional<TransformKind> kind() const { return kind_; }

  /// The innermost level running on this thread, and the innermost that captures, or null.
  static Interpreter* innermost() { return innermost_; }
  static Interpreter* capturing() { return capturing_; }

  /// Whether derivatives inside the innermost level take zero times an infinite or NaN slope to be zero.
  static bool zeros_are_strong() { return innermost_ != nullptr && innermost_->zeros_are_strong_; }

  Interpreter* parent() const { return role_ == Role::kIsolating ? nullptr : parent_; }
  Interpreter* outer_capturing() const { return outer_capturing_; }
  int depth() const { return depth_; }
  /// The number of visible levels up to and including this one.
  int level() const { return level_; }
  bool is_alive() const { return stack_.load(std::memory_order_relaxed) != nullptr; }
  bool is_on_this_thread() const { return stack_.load(std::memory_order_relaxed) == &innermost_; }

 protected:
  Interpreter(const char* name, Role role, std::optional<TransformKind> kind = {})
      : name_(name), role_(role), kind_(kind) {}

  /// For a level that is running. Others inherit this from their parent.
  void set_zeros_are_strong(bool are_strong) { zeros_are_strong_ = are_strong; }

  /// Keeps this level from capturing its own work until the end of the scope.
  [[nodiscard]] ScopedValue<Interpreter*> step_outside() const { return {capturing_, outer_capturing_}; }

  /// The outermost wrapper of `x` if it is this level's.
  template <class Own>
  Own* own_wrapper(const Tensor& x) const;

 private:
  template <class>
  friend class Running;

  /// Pushes this level on the thread's stack, and pops it for good.
  void push();
  void pop() noexcept;

  /// The link of the chain of capturing levels that points to `end`.
  static Interpreter*& link_to(const Interpreter* end);

  static inline constinit thread_local Interpreter* innermost_ = nullptr;
  static inline constinit thread_local Interpreter* capturing_ = nullptr;

  std::atomic<Interpreter* const*> stack_ = nullptr;
  Interpreter* parent_ = nullptr;
  Interpreter* outer_capturing_ = nullptr;
  const char* name_;
  Role role_;
  std::optional<TransformKind> kind_;
  bool zeros_are_strong_ = false;
  int depth_ = 0;
  int isolated_depth_ = 0;  // Counted from the innermost isolating level.
  int level_ = 0;
};

/// Keeps a fresh level on this thread's stack for its own lifetime.
template <class Level>
class Running {
 public:
  template <class... Args>
  explicit Running(Args&&... args) : level_(Ref<Level>::make(std::forward<Args>(args)...)) {
    level_->push();
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    level_->pop();
    level_->finish();
  }

  Level* operator->() const { return level_.get(); }
  Level& operator*() const { return *level_; }

 private:
  Ref<Level> level_;
};

/// The key for a random operation inside `level`, which is null outside all transforms.
Tensor next_random_key(Interpreter* level);

/// A tensor as one level sees it. Its `value` wears only outer levels' wrappers.
class Wrapper : public TensorImpl {
 public:
  Interpreter& interpreter() const { return *interpreter_; }
  const Tensor& value() const { return value_; }
  /// Whether `value` is not known yet.
  bool is_pending() const { return !value_.defined(); }

  /// Makes a pending wrapper get its value, or throws.
  virtual void compute() const {}

  /// The same, but only if that could show wrappers of running transforms. It says whether there is a value now.
  virtual bool reveal() const { return true; }

  virtual Device device() const { return value_.device(); }

  /// Whether `value` is the very tensor that this stands for, so that it can take its place once the level has ended.
  virtual bool is_transparent() const = 0;

  /// How many times what is computed from this wrapper can be differentiated on its account, now or from a record.
  virtual int derivative_order() const { return 0; }

  /// Whether it stands for one example of a batch.
  virtual bool is_example() const { return false; }

  /// Throws if the elements cannot be read through this wrapper.
  virtual void check_readable() const {}

  /// The start of its printed form, such as "BatchedTensor(level=1, batch_dim=0", or nothing if it is not shown.
  virtual std::string describe() const { return ""; }

  /// Gives up `x`, a wrapper, for its value. If nobody else holds `x`, the value's memory stays reusable.
  static Tensor peel(Tensor&& x) {
    const Tensor owner = std::move(x);
    auto& wrapper = static_cast<Wrapper&>(TensorAccess::impl(owner));
    if (wrapper.unique()) return std::move(wrapper.value_);
    return wrapper.value_;
  }

 protected:
  Wrapper(Interpreter& interpreter, Shape&& shape, Tensor&& value)
      : TensorImpl(std::move(shape), value.dtype(), Form::kWrapper),
        interpreter_(Ref<Interpreter>::share(interpreter)),
        value_(std::move(value)) {}

  /// A pending tensor.
  Wrapper(Interpreter& interpreter, Shape&& shape, DType dtype)
      : TensorImpl(std::move(shape), dtype, Form::kWrapper), interpreter_(Ref<Interpreter>::share(interpreter)) {}
  void set_value(Tensor value) { value_ = std::move(value); }

 private:
  Ref<Interpreter> interpreter_;
  Tensor value_;
};

/// The outermost wrapper of `x`, live or not, or null.
inline const Wrapper* wrapper_of(const Tensor& x) {
  const TensorImpl& impl = TensorAccess::impl(x);
  return impl.form() == Form::kWrapper ? static_cast<const Wrapper*>(&impl) : nullptr;
}

template <class Own>
Own* Interpreter::own_wrapper(const Tensor& x) const {
  const Wrapper* wrapper = wrapper_of(x);
  return wrapper != nullptr && &wrapper->interpreter() == this ? static_cast<Own*>(&TensorAccess::impl(x)) : nullptr;
}

[[noreturn]] void fail_uncomputed(const Interpreter& level);

/// Strips from `x` the wrappers of ended levels, and gives the outermost one that is left, or null. Throws if `x`
/// cannot be used here: it has leaked from a `vmap`, or belongs to another thread.
const Wrapper* live_wrapper(Tensor& x);

/// How many running transforms differentiate by something that `x` depends on. No higher derivative can pass through
/// it.
int derivative_order(const Tensor& x);

/// Whether some `vmap` has a value of `x` for each of its examples.
bool differs_by_example(const Tensor& x);

/// The plain tensor under all the wrappers of `x`. Throws unless its elements can be read.
Tensor plain_value(Tensor x);

}  // namespace lamina::internal
