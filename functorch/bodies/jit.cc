#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// A body's reverse mode in two halves, for a cotangent of every floating result.
struct Halves {
  Subgraph forward;  ///< Gives the results, and then what the other half reads.
  Derived backward;  ///< Takes that, and then the cotangents.
};

Halves cut_in_halves(const Program& body, const Flags& wanted, const Flags& seeded) {
  Halves halves;
  size_t first_backward = 0;
  const auto f = [&](const Tensors& inputs) {
    ReversePass pass;
    const Tensors results =
        pass.record(std::bind_front(&Program::replay, &body), sublist(inputs, 0, wanted.size()), wanted);
    first_backward = Stager::current()->node_count();
    const Tensors gradients =
        by_operand(std::move(pass).pull(spread_out(sublist(inputs, wanted.size()), seeded)), wanted);
    halves.backward.has = defined_among(gradients);
    return concatenated(results, chosen(gradients, halves.backward.has));
  };
  Graph forward = stage_derivative(body, concatenated(body.input_types(), chosen(body.output_types(), seeded)), f);
  Graph backward = forward;
  backward.nodes = sublist(forward.nodes, first_backward);
  backward.outputs = sublist(forward.outputs, seeded.size());
  prune(backward);
  const std::vector<ValueId> cotangents = sublist(forward.inputs, wanted.size());
  forward.nodes = sublist(forward.nodes, 0, first_backward);
  forward.inputs.resize(wanted.size());
  forward.outputs.resize(seeded.size());

  std::vector<ValueId> saved = forward.inputs;
  for (const Node& node : forward.nodes) saved.insert(saved.end(), node.results.begin(), node.results.end());
  const std::vector<int> uses = use_counts(backward);
  std::erase_if(saved, [&](ValueId value) { return uses[value] == 0; });
  forward.outputs = concatenated(std::move(forward.outputs), saved);
  prune(forward);
  backward.inputs = concatenated(saved, cotangents);
  halves.forward = body.sibling(std::move(forward));
  halves.backward.body = body.sibling(std::move(backward));
  return halves;
}

/// Nothing if some result has no derivative. That is an error only once the result gets a cotangent.
std::optional<Halves> halves_of(const Program& body, const Flags& wanted, const Flags& seeded) {
  return body.memo().get(key_of("halves", wanted, Interpreter::zeros_are_strong()), [&] {
    const absl::StatusOr<Halves> halves = try_call(cut_in_halves, body, wanted, seeded);
    return halves.ok() ? std::optional(*halves) : std::nullopt;
  });
}

}  // namespace

TensorList batch_rule(const Jit& p, Batch& batch) {
  const Mapping mapping = mapping_for(*p.body, batch.examples, batch.batched_from(0));
  const Derived all = mapped(*p.body, mapping);
  batch.batched_results = all.has;
  return to_list(apply_to_all(Jit{all.body}, mapping.with_numbers(moved_from(batch.operands), batch.examples)));
}

Pushed forward_rule(const Jit& p, Tensors operands, Tensors tangents) {
  const Derived joint = pushed(*p.body, defined_among(tangents));
  return separated(apply_to_all(Jit{joint.body}, interleaved(std::move(operands), std::move(tangents))), joint.has);
}

SeriesList jet_rule(const Jit& p, const SeriesList& operands, int order) {
  const Flags moving = flags_of(operands, &Series::moves);
  const Derived joint = expanded(*p.body, moving, order);
  return unpacked(apply_to_all(Jit{joint.body}, packed(operands, moving, order)), joint.has, order);
}

// A zero cannot stand in for a missing cotangent, since a slope may be infinite. So if one is missing, the body runs
// again.
Reversed reverse_rule(const Jit& p, Tensors operands, const Flags& wanted) {
  const Flags floating =
      flags_of(p.body->output_types(), [](const TensorType& type) { return is_inexact(type.dtype); });
  const std::optional<Halves> halves = halves_of(*p.body, wanted, floating);
  const Tensors all = apply_to_all(Jit{halves ? halves->forward : p.body}, operands);
  const auto backward = [=, body = p.body, operands = std::move(operands), saved = sublist(all, floating.size()),
                         zeros_are_strong = Interpreter::zeros_are_strong()](BackwardStep& step) {
    const Tensors cotangents = take_cotangents(step, floating.size());
    const Flags seeded = defined_among(cotangents);
    const bool is_foreseen = halves && seeded == floating && step.zeros.are_strong == zeros_are_strong;
    const Derived rule = is_foreseen ? halves->backward : pulled(*body, wanted, seeded);
    Tensors gradients =
        apply_to_all(Jit{rule.body}, concatenated(is_foreseen ? saved : operands, chosen(cotangents, seeded)));
    add_gradients(step, spread_out(std::move(gradients), rule.has));
  };
  return {sublist(all, 0, floating.size()), backward};
}

}  // namespace lamina::internal
