#pragma once

#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

/// The level at which one rank works on its shard. It gives the rank random numbers of its own. Inside a derivative it
/// also captures, to refuse a tensor that did not come in as an argument, whose gradient would miss the other ranks.
class ShardLevel final : public Interpreter {
 public:
  ShardLevel(const char* name, int rank);

  Tensor wrap(Tensor value);
  Tensor unwrap(Tensor x) const;

  bool has_drawn() const { return key_.defined(); }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  Tensor next_random_key() override;

 private:
  int rank_;
  bool captures_;
  Tensor key_;
  int64_t draws_ = 0;
};

}  // namespace lamina::internal
