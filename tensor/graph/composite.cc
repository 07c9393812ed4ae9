#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace lamina::internal {
namespace {

Tensors run_sized(const CompositeFunction& function, Tensors operands) {
  const Tensor counts = backend::contiguous(plain_value(operands[0]));
  const std::span<const int64_t> all(dense(counts).data<int64_t>(), counts.numel());
  // Few sizes need a program, and none is more than twice too long.
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(all.empty() ? 1 : std::ranges::max(all))));
  const Shape shape = joined(counts.shape(), {size});
  operands[0] = dense(backend::filled({}, 0, kInt64)).view(shape, zero_strides(shape));
  const Subgraph program = function.sizes.get(key_of("size", size), [&] {
    return stage_closed({.name = "while_loop", .is_final = true, .compiler = function.compiler}, types_of(operands),
                        function.f);
  });
  return apply_to_all(Jit{program}, std::move(operands));
}

Tensors run_kernel_function(const CompositeFunction& function, const Tensors& operands) {
  Tensors results = function.f(operands);
  if (!std::ranges::all_of(results, &Tensor::defined) ||
      !std::ranges::equal(types_of(results), function.types.value())) {
    fail(Cause::kFailedPrecondition, "\"", function.name,
         "\" gave other shapes or dtypes than when it was staged. Under jit, they cannot depend on values.");
  }
  for (Tensor& result : results) {
    if (live_wrapper(result) == nullptr) result = backend::owned(std::move(result));
  }
  return results;
}

}  // namespace

std::shared_ptr<CompositeFunction> composite_function(std::string name, CompositeFunction::Kind kind, LeafFunction f) {
  return std::make_shared<CompositeFunction>(
      CompositeFunction{.name = std::move(name), .kind = kind, .f = std::move(f)});
}

Tensors recomputed(const LeafFunction& f, Tensors operands) {
  if (Interpreter::innermost() == nullptr) return f(operands);
  return apply_to_all(Composite{composite_function("recomputed", CompositeFunction::Kind::kRecomputed, f)},
                      std::move(operands));
}

ResultTypes shape_rule(const Composite& p, std::span<const Tensor> operands) {
  const CompositeFunction& function = *p.function;
  if (function.types) return *function.types;
  // A function is first asked while it is being staged, before any other thread can see it.
  if (function.body == nullptr)
    function.body = stage_closed({.name = "jit", .is_final = true}, types_of(operands), function.f);
  return function.body->output_types();
}

TensorList evaluate(const Composite& p, std::span<Tensor> operands) {
  const CompositeFunction& function = *p.function;
  if (function.kind == CompositeFunction::Kind::kSized) return to_list(run_sized(function, moved_from(operands)));
  if (function.kind == CompositeFunction::Kind::kKernel)
    return to_list(run_kernel_function(function, moved_from(operands)));
  return to_list(function.f(moved_from(operands)));
}

}  // namespace lamina::internal
