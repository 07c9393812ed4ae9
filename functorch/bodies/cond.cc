#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <absl/functional/function_ref.h>
#include <utility>

namespace lamina::internal {
namespace {

/// The results of `branch` for the examples that are `active`. It is not run if there are none.
Tensors where_active(const Program& branch, const Tensor& active, const Batch& batch) {
  Examples examples = batch.examples;
  examples.are_in_branch = true;
  const Mapping mapping = mapping_for(branch, examples, batch.batched_from(1));
  const Subgraph body = masked(branch, mapping);
  const Tensors operands = mapping.with_numbers(Tensors(batch.operands.begin() + 1, batch.operands.end()), examples);
  return apply_to_all(Cond{body, zeros_for(*body)}, concatenated(Tensors{active, active}, operands));
}

TensorList branch_by_example(const Cond& p, const Batch& batch) {
  if (batch.size == 0) return no_examples(*p.on_true);
  const Tensor predicate = any_of_each(batch.operands[0]);
  Tensors results = where_active(*p.on_true, predicate, batch);
  const Tensors others = where_active(*p.on_false, logical_not(predicate), batch);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = where(along_dim(predicate, 0, others[i].dim()), std::move(results[i]), others[i]);
  return to_list(std::move(results));
}

/// The two branches under one transform, whose results agree in what they have.
std::pair<Cond, Flags> both_branches(const Cond& p,
                                     absl::FunctionRef<Derived(const Program&, const Flags& forced)> transform) {
  const Flags has = united(transform(*p.on_true, {}).has, transform(*p.on_false, {}).has);
  return {Cond{transform(*p.on_true, has).body, transform(*p.on_false, has).body}, has};
}

}  // namespace

TensorList batch_rule(const Cond& p, Batch& batch) {
  if (batch.batched[0]) return branch_by_example(p, batch);
  const bool is_numbered = p.on_true->is_observable() || p.on_false->is_observable();
  const Mapping mapping(batch.examples, batch.batched_from(1), is_numbered);
  const auto [all, has] =
      both_branches(p, [&](const Program& body, const Flags& forced) { return mapped(body, mapping, forced); });
  batch.batched_results = has;
  return to_list(apply_to_all(all, mapping.with_numbers(moved_from(batch.operands), batch.examples)));
}

Pushed forward_rule(const Cond& p, Tensors operands, Tensors tangents) {
  const Flags moving = sublist(defined_among(tangents), 1);
  const auto [joint, has] =
      both_branches(p, [&](const Program& body, const Flags& forced) { return pushed(body, moving, forced); });
  return separated(apply_to_all(joint, interleaved(std::move(operands), std::move(tangents))), has);
}

SeriesList jet_rule(const Cond& p, const SeriesList& operands, int order) {
  const Flags moving = flags_of(operands, &Series::moves);
  const auto [joint, has] = both_branches(
      p, [&](const Program& body, const Flags& forced) { return expanded(body, sublist(moving, 1), order, forced); });
  return unpacked(apply_to_all(joint, packed(operands, moving, order)), has, order);
}

Reversed reverse_rule(const Cond& p, Tensors operands, const Flags& wanted) {
  Tensors results = apply_to_all(p, operands);
  const auto backward = [p, operands = std::move(operands), wanted = sublist(wanted, 1)](BackwardStep& step) {
    const Tensors cotangents = take_cotangents(step, step.result_count());
    const Flags seeded = defined_among(cotangents);
    const auto [rule, has] = both_branches(
        p, [&](const Program& body, const Flags& forced) { return pulled(body, wanted, seeded, forced); });
    add_gradients(step, spread_out(apply_to_all(rule, concatenated(operands, chosen(cotangents, seeded))), has), 1);
  };
  return {std::move(results), backward};
}

}  // namespace lamina::internal
