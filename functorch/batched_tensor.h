#pragma once

#include <lamina/tensor/core/interpreter.h>

#include <string>

namespace lamina::internal {

/// One example to the function being mapped, and all of them underneath, along `batch_dim`.
class BatchedTensor final : public Wrapper {
 public:
  BatchedTensor(Interpreter& level, Tensor&& value, int batch_dim)
      : Wrapper(level, without_dim(value.shape(), batch_dim), std::move(value)), batch_dim_(batch_dim) {}

  int batch_dim() const { return batch_dim_; }
  bool is_transparent() const override { return false; }

  std::string describe() const override {
    return "BatchedTensor(level=" + std::to_string(interpreter().level()) + ", batch_dim=" + std::to_string(batch_dim_);
  }

 private:
  int batch_dim_;
};

}  // namespace lamina::internal
