#include <lamina/functorch/batching/example_moves.h>
#include <lamina/functorch/batching/rules.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

Tensor move_examples(bool joins, int dim, Tensor x, Tensor token);

/// (x, token). The level at which the token is batched does the move, so no outer level ever sees it.
class ExampleMove final : public OpaqueRules {
 public:
  ExampleMove(bool joins, int dim) : joins_(joins), dim_(dim) {}

  const char* name() const override { return "cond"; }

  TensorList evaluate(std::span<Tensor> /*operands*/) const override {
    fail(Cause::kFailedPrecondition, "a branch was used outside the vmap whose examples took it.");
  }

  TensorList batch(Batch& batch) const override {
    Tensor& x = batch.operands[0];
    if (!batch.batched[1]) return move_examples(joins_, dim_ + 1, std::move(x), batch.operands[1]);
    if (!joins_) return movedim(x, dim_, 0);
    batch.results_are_shared = true;
    batch.add_batch_dim(0);
    return movedim(x, 0, dim_);
  }

  TensorList jvp(const ForwardStep& step) const override {
    return move_examples(joins_, dim_, std::move(step.tangents[0]), step.operands[1]);
  }

  Reads reads() const override { return reads_operand(1); }

  void vjp(BackwardStep& step) const override {
    step.gradient(0).add(move_examples(!joins_, dim_, std::move(step.cotangent()), step.operand(1)));
  }

 private:
  bool joins_;
  int dim_;
};

Tensor move_examples(bool joins, int dim, Tensor x, Tensor token) {
  std::array operands = {std::move(x), std::move(token)};
  return std::move(apply_opaque<ExampleMove>(operands, joins, dim).front());
}

}  // namespace

Tensor join_examples(VmapLevel& level, Tensor x) { return move_examples(true, 0, std::move(x), level.token()); }

Tensor split_examples(VmapLevel& level, Tensor x) { return move_examples(false, 0, std::move(x), level.token()); }

}  // namespace lamina::internal
