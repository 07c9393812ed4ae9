// A transform of a composite is another composite, whose function applies the transform.

#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/levels/jet_level.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <lamina/functorch/bodies/derived.h>
#include <optional>
#include <utility>

namespace lamina::internal {
namespace {

using Kind = CompositeFunction::Kind;

Flags inexact_among(const Tensors& values) {
  return flags_of(values, [](const Tensor& y) { return is_inexact(y.dtype()); });
}

/// `f`, a transform of the function of `p`, as a primitive of the same kind.
Composite transformed(const Composite& p, LeafFunction f, std::optional<ResultTypes> types) {
  // A transform of a kernel is staged, which is where it is refused.
  const bool is_kernel = p.function->kind == Kind::kKernel;
  const auto under_policy = [f = std::move(f), zeros_are_strong = Interpreter::zeros_are_strong()](const Tensors& x) {
    const ZeroPolicy policy(zeros_are_strong || Interpreter::zeros_are_strong());
    return f(x);
  };
  const auto function =
      composite_function(p.function->name, is_kernel ? Kind::kInlined : p.function->kind, under_policy);
  if (function->kind == Kind::kSized) function->types = std::move(types);
  function->compiler = p.function->compiler;
  return {function};
}

/// `operands`, as values that seem to depend on `later`. Otherwise the compiler would see that the work on them is a
/// repeat, and keep its results from the first time.
Tensors seeming_to_follow(const Composite& p, const Tensor& later, Tensors operands) {
  if (p.function->kind != Kind::kRecomputed || Interpreter::capturing() == nullptr) return operands;
  const Tensor either = eq(sum(detach(later)), 0);
  for (size_t i = 0; i < operands.size(); ++i) {
    // `recomputed` promises that all large values come from the first operand or from random keys.
    if (i == 0 || operands[i].dtype() == kInt64) operands[i] = where(either, operands[i], operands[i]);
  }
  return operands;
}

}  // namespace

TensorList batch_rule(const Composite& p, Batch& batch) {
  const Mapping mapping(batch);
  std::optional<ResultTypes> types = p.function->types;
  if (types) {
    for (TensorType& type : *types) type.shape = with_dim(type.shape, 0, batch.size);
  }
  const auto f = [mapping, one = p.function](const Tensors& x) { return mapping.call(one->f, x); };
  return to_list(apply_to_all(transformed(p, f, std::move(types)),
                              mapping.with_numbers(moved_from(batch.operands), batch.examples)));
}

// The values are computed apart, so that they get no batch dim from the tangents.
Pushed forward_rule(const Composite& p, Tensors operands, Tensors tangents) {
  Tensors values = apply_to_all(p, operands);
  const Flags moving = defined_among(tangents);
  const Flags floating = inexact_among(values);
  const auto push = [=, function = p.function](const Tensors& all) {
    Pushed results =
        push_through(function->f, sublist(all, 0, moving.size()), spread_out(sublist(all, moving.size()), moving));
    return chosen(with_zeros(std::move(results.tangents), results.values, floating), floating);
  };
  tangents = chosen(tangents, moving);
  const Tensors all = concatenated(seeming_to_follow(p, tangents.back(), std::move(operands)), tangents);
  Tensors results = apply_to_all(transformed(p, push, chosen(types_of(values), floating)), all);
  return {std::move(values), spread_out(std::move(results), floating)};
}

SeriesList jet_rule(const Composite& p, const SeriesList& operands, int order) {
  const Flags moving = flags_of(operands, &Series::moves);
  const Tensors values = apply_to_all(p, packed(operands, Flags(moving.size()), 0));
  const Flags floating = inexact_among(values);
  const auto expand_all = [=, function = p.function](const Tensors& all) {
    return packed(expand_through(function->f, unpacked(all, moving, order), order), floating, order);
  };
  const Composite expansion = transformed(p, expand_all, packed_types(types_of(values), floating, order));
  SeriesList results = unpacked(apply_to_all(expansion, packed(operands, moving, order)), floating, order);
  for (size_t i = 0; i < values.size(); ++i) results[i].value = values[i];
  return results;
}

Reversed reverse_rule(const Composite& p, Tensors operands, const Flags& wanted) {
  Tensors results = apply_to_all(p, operands);
  const auto backward = [p, operands = std::move(operands), wanted](BackwardStep& step) {
    const Tensors cotangents = take_cotangents(step, step.result_count());
    const Flags seeded = defined_among(cotangents);
    const bool has_usages = !step.usages().empty();
    const auto pull = [=, function = p.function](const Tensors& all) {
      const Tensors values = sublist(all, 0, wanted.size());
      const Tensors usages =
          has_usages ? spread_out(sublist(all, wanted.size() + count_of(seeded)), seeded) : Tensors();
      Tensors gradients =
          pull_through(function->f, values, spread_out(sublist(all, wanted.size()), seeded), wanted, usages);
      return chosen(with_zeros(std::move(gradients), values, wanted), wanted);
    };
    const Tensors seeds = chosen(cotangents, seeded);
    Tensors all = concatenated(seeming_to_follow(p, seeds.back(), operands), seeds);
    if (has_usages)
      all = concatenated(std::move(all), chosen(Tensors(step.usages().begin(), step.usages().end()), seeded));
    const Composite pullback = transformed(p, pull, chosen(types_of(operands), wanted));
    add_gradients(step, spread_out(apply_to_all(pullback, std::move(all)), wanted));
  };
  return {std::move(results), backward};
}

}  // namespace lamina::internal
