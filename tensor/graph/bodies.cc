// The shape rules of the primitives that have bodies, and how they are run.

#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/rules.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <span>
#include <utility>

namespace lamina::internal {
namespace {

bool holds(const Tensor& predicate) { return backend::first_true(predicate) < predicate.numel(); }

Tensor step_of(const Tensor& x, int64_t index) {
  const DenseTensor& all = dense(x);
  return all.view(without_dim(all.shape(), 0), without_dim(all.strides(), 0), index * all.strides()[0]);
}

/// The inputs of a loop's body for one step. The carries are handed over, so that the body can update them in place.
Tensors step_inputs(Tensors carries, int count, std::span<const Tensor> operands) {
  carries.resize(count);
  carries.insert(carries.end(), operands.begin() + count, operands.end());
  return carries;
}

}  // namespace

const char* given_name(Primitive primitive) {
  if (const auto* custom = primitive.get_if<CustomRule>()) return custom->rules->name();
  if (const auto* composite = primitive.get_if<Composite>()) return composite->function->name.c_str();
  const auto* run = primitive.get_if<RunStep>();
  return run != nullptr ? run->step->name() : nullptr;
}

ResultTypes shape_rule(const Jit& p, std::span<const Tensor> /*operands*/) { return p.body->output_types(); }

TensorList evaluate(const Jit& p, std::span<Tensor> operands) {
  Tensors results = p.body->run(moved_from(operands), Scope::kWhole);
  // Dropping `x * 1` must not leave a view of a `Buffer` where the function would have made a copy.
  for (Tensor& result : results) result = backend::owned(std::move(result));
  return to_list(std::move(results));
}

ResultTypes shape_rule(const Cond& p, std::span<const Tensor> /*operands*/) { return p.on_true->output_types(); }

TensorList evaluate(const Cond& p, std::span<Tensor> operands) {
  return to_list((holds(operands[0]) ? p.on_true : p.on_false)->run(moved_from(operands.subspan(1)), Scope::kPart));
}

ResultTypes shape_rule(const Scan& p, std::span<const Tensor> /*operands*/) {
  ResultTypes types = p.body->output_types();
  for (TensorType& type : std::span(types).subspan(p.carries)) type.shape = with_dim(type.shape, 0, p.length);
  return types;
}

TensorList evaluate(const Scan& p, std::span<Tensor> operands) {
  Tensors values = moved_from(operands.first(p.carries));
  Tensors stacks;
  for (int64_t count = 0; count < p.length; ++count) {
    const int64_t index = p.reverse ? p.length - 1 - count : count;
    values = step_inputs(std::move(values), p.carries, operands);
    for (Tensor& sequence : std::span(values).subspan(p.carries, p.sequences)) sequence = step_of(sequence, index);
    values = p.body->run(std::move(values), Scope::kPart);
    for (size_t i = 0; const Tensor& output : std::span(values).subspan(p.carries)) {
      if (count == 0) {
        const Tensor piece =
            dense(output).view(with_dim(output.shape(), 0, 1), with_dim(dense(output).strides(), 0, 0));
        stacks.push_back(backend::uninitialized_along(piece, 0, p.length));
      }
      backend::copy_into(step_of(stacks[i++], index), output);
    }
  }
  if (p.length == 0) {
    for (const TensorType& type : sublist(shape_rule(p, {}), p.carries))
      stacks.push_back(uninitialized(type.shape, type.dtype));
  }
  values.resize(p.carries);
  return to_list(concatenated(std::move(values), stacks));
}

ResultTypes shape_rule(const While& p, std::span<const Tensor> /*operands*/) { return p.body->output_types(); }

TensorList evaluate(const While& p, std::span<Tensor> operands) {
  Tensors carries = moved_from(operands.first(p.carries));
  while (holds(carries[0])) carries = p.body->run(step_inputs(std::move(carries), p.carries, operands), Scope::kPart);
  return to_list(std::move(carries));
}

ResultTypes shape_rule(const CustomRule& p, std::span<const Tensor> operands) {
  return p.rules->result_types(operands);
}

TensorList evaluate(const CustomRule& p, std::span<Tensor> operands) { return p.rules->evaluate(operands); }

ResultTypes shape_rule(const RunStep& /*p*/, std::span<const Tensor> /*operands*/) {
  fail(Cause::kFailedPrecondition, "an optimised graph cannot be staged again.");
}

TensorList evaluate(const RunStep& p, std::span<Tensor> operands) { return p.step->evaluate(operands); }

}  // namespace lamina::internal
