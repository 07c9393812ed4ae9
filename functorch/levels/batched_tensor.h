#pragma once

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

#include <string>

namespace lamina::internal {

/// One example to the function being mapped, and all of them underneath, along `batch_dim`.
class BatchedTensor final : public Wrapper {
 public:
  BatchedTensor(Interpreter& level, Tensor&& value, int batch_dim, bool is_token = false)
      : Wrapper(level, without_dim(value.shape(), batch_dim), std::move(value)),
        batch_dim_(batch_dim),
        is_token_(is_token) {}

  int batch_dim() const { return batch_dim_; }
  /// Whether it holds nothing, and only draws an operation to its level.
  bool is_token() const { return is_token_; }
  bool is_transparent() const override { return false; }
  bool is_example() const override { return true; }

  void check_readable() const override {
    fail(Cause::kFailedPrecondition,
         "cannot read a value inside vmap, where it differs from example to example. To branch on it, use where or "
         "cond. Nor can a shape depend on it, so replace a mask by where, and give one_hot its number of classes.");
  }

  std::string describe() const override {
    return "BatchedTensor(level=" + std::to_string(interpreter().level()) + ", batch_dim=" + std::to_string(batch_dim_);
  }

 private:
  int batch_dim_;
  bool is_token_;
};

/// `wrapper` if it is batched, or null.
inline const BatchedTensor* as_batched(const Wrapper* wrapper) { return dynamic_cast<const BatchedTensor*>(wrapper); }

inline bool is_token(const Tensor& x) {
  const BatchedTensor* wrapper = as_batched(wrapper_of(x));
  return wrapper != nullptr && wrapper->is_token();
}

}  // namespace lamina::internal
