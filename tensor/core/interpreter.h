#pragma once

#include <lamina/tensor/core/ref.h>
#include <lamina/tensor/core/scoped_value.h>
#include <lamina/tensor/core/tensor.h>
#include <array>

#include <atomic>
#include <functional>
#include <span>
#include <string>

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
    kRecording,  ///< Hidden, and beneath all other levels wherever it starts: it is sent what the kernels would be.
  };

  /// Applies `primitive` to operands of which none wears an inner level's wrapper. It may move from them.
  virtual TensorList process(Primitive primitive, std::span<Tensor> operands) = 0;

  /// The key for a random operation that runs inside this level.
  virtual Tensor next_random_key();

  /// Tells a capturing level that a wrapper of an ended level is being used inside it.
  virtual void notice_ended(const Wrapper& wrapper) const;

  /// Whether outer levels follow no derivative through what runs inside this one.
  virtual bool hides_derivatives() const { return false; }

  /// How many examples this level runs at once.
  virtual int64_t batch_size() const { return 1; }

  /// `recomputed`, for an operation inside this level.
  virtual Tensors recompute(const LeafFunction& f, Tensors operands) const = 0;

  /// Makes the recording level, if there is one, compute all that it has put off.
  static void catch_up() {
    if (recording_ != nullptr) recording_->compute_pending();
  }

  /// Sends operations on plain tensors straight to their kernels until the end of the scope, whatever is running.
  [[nodiscard]] static std::array<ScopedValue<Interpreter*>, 2> stop_recording() {
    return {ScopedValue<Interpreter*>(recording_, nullptr), ScopedValue<Interpreter*>(capturing_, nullptr)};
  }

  /// The name of the transform, for messages.
  const char* name() const { return name_; }
  bool is_visible() const { return role_ == Role::kVisible; }

  /// The innermost level running on this thread, the innermost that captures, and the one that records, or null.
  static Interpreter* innermost() { return innermost_; }
  static Interpreter* capturing() { return capturing_; }
  static Interpreter* recording() { return recording_; }
  Interpreter* parent() const { return parent_; }
  int depth() const { return depth_; }
  /// The number of visible levels up to and including this one.
  int level() const { return level_; }
  bool is_alive() const { return stack_.load(std::memory_order_relaxed) != nullptr; }
  bool is_on_this_thread() const { return stack_.load(std::memory_order_relaxed) == &innermost_; }

 protected:
  Interpreter(const char* name, Role role) : name_(name), role_(role) {}

  /// Pushes this level on the thread's stack, and pops it for good.
  void push();
  void pop() noexcept;

  /// Keeps this level from capturing its own work until the end of the scope.
  [[nodiscard]] ScopedValue<Interpreter*> step_outside() const { return {capturing_, outer_capturing_}; }

  virtual void compute_pending() {}

  /// The outermost wrapper of `x` if it is this level's.
  template <class Own>
  Own* own_wrapper(const Tensor& x) const;

 private:
  static inline constinit thread_local Interpreter* innermost_ = nullptr;
  static inline constinit thread_local Interpreter* capturing_ = nullptr;
  static inline constinit thread_local Interpreter* recording_ = nullptr;

  std::atomic<Interpreter* const*> stack_ = nullptr;
  Interpreter* parent_ = nullptr;
  Interpreter* outer_capturing_ = nullptr;
  const char* name_;
  Role role_;
  int depth_ = 0;
  int level_ = 0;
};

/// The key for a random operation inside `level`, which is null outside all transforms.
Tensor next_random_key(Interpreter* level);

/// A tensor as one level sees it. Its `value` wears only outer levels' wrappers.
class Wrapper : public TensorImpl {
 public:
  Interpreter& interpreter() const { return *interpreter_; }
  const Tensor& value() const { return value_; }
  /// Whether the recording level has yet to compute `value`.
  bool is_pending() const { return !value_.defined(); }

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

[[noreturn]] void fail_uncomputed();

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
