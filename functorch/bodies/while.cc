#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <memory>
#include <utility>

namespace lamina::internal {
namespace {

/// A step for a batch whose examples stop at different times.
Subgraph step_by_example(const While& p, const Mapping& mapping) {
  return p.body->memo().get(key_of("by example", p.carries, mapping.key()), [&] {
    return rearrange(*p.body, mapping.operand_types(p.body->input_types()), [&](const Tensors& inputs) {
      const Tensor active = any_of_each(inputs[0]);
      Tensors next = masked(*p.body, mapping)->replay(concatenated(Tensors{active}, inputs));
      for (int i = 0; i < p.carries; ++i) next[i] = where(along_dim(active, 0, next[i].dim()), next[i], inputs[i]);
      return next;
    });
  });
}

TensorList loop_by_example(const While& p, Batch& batch) {
  if (batch.size == 0) return no_examples(*p.body);
  Flags batched = batch.batched_from(0);
  for (int i = 0; i < p.carries; ++i) batch.add_batch_dim(i);
  std::fill_n(batched.begin(), p.carries, true);
  Examples examples = batch.examples;
  examples.are_in_branch = true;
  const Mapping mapping = mapping_for(*p.body, examples, batched);
  return to_list(apply_to_all(While{step_by_example(p, mapping), p.carries},
                              mapping.with_numbers(moved_from(batch.operands), examples)));
}

/// One step if the loop goes on, and none if not. Its operands are the first carry and then the loop's.
Cond step_if_due(const While& p) { return {p.body, identity_on(*p.body, p.carries)}; }

/// The loop with a last carry that counts its steps.
While counting(const While& p) {
  const Subgraph body = p.body->memo().get(key_of("counting", p.carries), [&] {
    ResultTypes types = p.body->input_types();
    types.insert(types.begin() + p.carries, {{}, kInt64});
    return rearrange(*p.body, types, [&](Tensors inputs) {
      const Tensor count = inputs[p.carries];
      inputs.erase(inputs.begin() + p.carries);
      return concatenated(p.body->replay(std::move(inputs)), {count + 1});
    });
  });
  return {body, p.carries + 1};
}

/// The pullback of a scan that is at least as long as the loop, and whose extra steps do nothing. It takes the count of
/// steps, the operands and the cotangents. The flags say which operands it gives a gradient for.
std::pair<std::shared_ptr<const CompositeFunction>, Flags> sized_pullback(const While& p, const Flags& wanted,
                                                                          const Flags& seeded) {
  const While again{p.body->sibling(silenced(p.body->graph())), p.carries};
  const Subgraph step = rearrange(*p.body, p.body->input_types(), [&](const Tensors& inputs) {
    return apply_to_all(step_if_due(again), concatenated(Tensors{inputs[0]}, inputs));
  });
  const auto pull = [=, carries = p.carries, zeros_are_strong = Interpreter::zeros_are_strong()](const Tensors& all) {
    const ZeroPolicy policy(zeros_are_strong || Interpreter::zeros_are_strong());
    const auto run = [&](Tensors x) { return apply_to_all(Scan{step, carries, 0, all[0].size(-1)}, std::move(x)); };
    return pull_through(run, sublist(all, 1, wanted.size()), spread_out(sublist(all, 1 + wanted.size()), seeded),
                        wanted);
  };
  // A trial shows which gradients there are, and refuses a body that has no derivative.
  Flags has;
  const ResultTypes types = concatenated(ResultTypes{TensorType{{p.carries + 1}, kInt64}}, p.body->input_types());
  rearrange(*p.body, concatenated(types, chosen(p.body->output_types(), seeded)), [&](const Tensors& all) {
    has = defined_among(pull(all));
    return Tensors();
  });
  const auto function =
      composite_function("while_loop's pullback", CompositeFunction::Kind::kSized,
                         [=](const Tensors& all) { return chosen(with_zeros(pull(all), sublist(all, 1), has), has); });
  function->types = chosen(p.body->input_types(), has);
  function->compiler = p.body->compiler();
  return {function, has};
}

}  // namespace

TensorList batch_rule(const While& p, Batch& batch) {
  const auto mapping_of = [&](const Flags& batched) { return mapping_for(*p.body, batch.examples, batched); };
  // Carry 0 is the predicate. Once it is batched the search can stop, since `loop_by_example` batches every carry.
  const auto next = [&](const Flags& now) { return now[0] ? Flags(p.carries) : mapped(*p.body, mapping_of(now)).has; };
  const Flags batched = closed_over_steps(batch.batched_from(0), p.carries, next);
  if (batched[0]) return loop_by_example(p, batch);
  const Mapping mapping = mapping_of(batched);
  const Derived all = mapped(*p.body, mapping, sublist(batched, 0, p.carries));
  for (int i = 0; i < p.carries; ++i) {
    if (batched[i]) batch.add_batch_dim(i);
  }
  batch.batched_results = all.has;
  return to_list(
      apply_to_all(While{all.body, p.carries}, mapping.with_numbers(moved_from(batch.operands), batch.examples)));
}

Pushed forward_rule(const While& p, Tensors operands, Tensors tangents) {
  // A zero cannot stand in for a missing tangent where a slope is infinite, so steps that give more carries a tangent
  // are taken one by one.
  for (;;) {
    const Flags moving = defined_among(tangents);
    if (united(moving, pushed(*p.body, moving).has) == moving) break;
    Pushed next =
        forward_rule(step_if_due(p), concatenated(Tensors{operands[0]}, operands), concatenated(Tensors(1), tangents));
    std::ranges::move(next.values, operands.begin());
    std::ranges::move(next.tangents, tangents.begin());
  }
  const Flags moving = defined_among(tangents);
  const Flags carried = sublist(moving, 0, p.carries);
  const Derived joint = pushed(*p.body, moving, carried);
  return separated(apply_to_all(While{joint.body, p.carries + count_of(carried)},
                                interleaved(std::move(operands), std::move(tangents))),
                   joint.has);
}

SeriesList jet_rule(const While& p, const SeriesList& operands, int order) {
  const Flags moving = closed_over_steps(flags_of(operands, &Series::moves), p.carries,
                                         [&](const Flags& flags) { return expanded(*p.body, flags, order).has; });
  const Flags carried = sublist(moving, 0, p.carries);
  const While all{expanded(*p.body, moving, order, carried).body, p.carries + order * count_of(carried)};
  return unpacked(apply_to_all(all, packed(operands, moving, order)), carried, order);
}

// The backward pass is that of a scan, whose length is chosen when the number of steps is known.
Reversed reverse_rule(const While& p, Tensors operands, const Flags& wanted) {
  Tensors counted = operands;
  counted.insert(counted.begin() + p.carries, zeros({}, kInt64));
  Tensors results = apply_to_all(counting(p), std::move(counted));
  const auto backward = [p, operands = std::move(operands), count = results.back(), wanted](BackwardStep& step) {
    const Tensors cotangents = take_cotangents(step, p.carries);
    const Flags seeded = defined_among(cotangents);
    const auto [function, has] =
        p.body->memo().get(key_of("pullback", p.carries, wanted, seeded, step.zeros.are_strong),
                           [&] { return sized_pullback(p, wanted, seeded); });
    const Tensors all = concatenated(concatenated(Tensors{count}, operands), chosen(cotangents, seeded));
    add_gradients(step, spread_out(apply_to_all(Composite{function}, all), has));
  };
  results.pop_back();
  return {std::move(results), backward};
}

}  // namespace lamina::internal
