#include <lamina/functorch/bodies/custom_rules.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/trace.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/checkpoint.h>

namespace lamina::internal {

void run_checkpoint(std::span<const FlatTree> /*arguments*/, absl::FunctionRef<FlatTree()> body) {
  const NestedCall nested("checkpoint");
  if (!is_differentiating()) return static_cast<void>(body());
  FlatTree result;
  Trace traced = trace("checkpoint", {}, [&](const Tensors& /*arguments*/) {
    result = body();
    const Call call("checkpoint");
    return result.usable_leaves("the result");
  });
  if (result.size() == 0) return;

  // The results, which the trace has already computed, ride along as the last operands.
  const Call call("checkpoint");
  const auto count = std::ssize(traced.results);
  Tensors operands = std::move(traced.inputs);
  operands.insert(operands.end(), traced.results.begin(), traced.results.end());
  const auto last_operands = [count](const Tensors& all) { return Tensors(all.end() - count, all.end()); };
  const Tensors results = apply_rules(
      {.name = "checkpoint", .evaluate = last_operands, .body = std::bind_front(&Program::replay, traced.program)},
      std::move(operands));
  result.assign(results);
}

}  // namespace lamina::internal
