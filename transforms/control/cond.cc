#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/control/predicate.h>
#include <lamina/transforms/control/staged_body.h>
#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/outline.h>

#include <absl/functional/function_ref.h>
#include <lamina/tensor/graph/flags.h>
#include <array>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

using Branch = absl::FunctionRef<WholeTree(bool)>;

constexpr std::array kBranchNames = {"the result of on_false", "the result of on_true"};

/// Refuses results that cannot be merged. The first has the tensors `on_false`, and the second holds its own.
void check_branches_agree(const std::array<WholeTree, 2>& results, const Tensors& on_false) {
  const Call call("cond");
  Outline(results[1]).check_same(kBranchNames[1], Outline(results[0]), kBranchNames[0]);
  check_same_types(results[1].leaves, kBranchNames[1], on_false, kBranchNames[0]);
}

Tensors stand_ins_for(const Staged& staged) {
  Tensors outputs;
  for (const ValueId output : staged.graph.outputs)
    outputs.push_back(shape_only(staged.graph.shape(output), staged.graph.dtype(output)));
  return outputs;
}

/// Gives both branches the same inputs, and returns the operands for them.
Tensors share_inputs(std::array<Staged, 2>& branches) {
  Tensors operands;
  std::unordered_map<const TensorImpl*, size_t> places;
  std::array<Tensors, 2> own;
  for (const bool taken : {true, false}) {
    own[taken] = concatenated(branches[taken].captures, draw_keys("cond", branches[taken]));
    for (const Tensor& x : own[taken]) {
      if (places.try_emplace(&TensorAccess::impl(x), operands.size()).second) operands.push_back(x);
    }
  }
  for (const bool taken : {true, false}) {
    Graph& graph = branches[taken].graph;
    const std::vector<ValueId> before = std::exchange(graph.inputs, {});
    for (const Tensor& x : operands) graph.inputs.push_back(graph.add_value(type_of(x)));
    for (size_t i = 0; i < before.size(); ++i) graph.inputs[places[&TensorAccess::impl(own[taken][i])]] = before[i];
  }
  return operands;
}

void stage_cond(const Tensor& predicate, Branch branch) {
  const BodyStager stager("cond");
  std::array<WholeTree, 2> results;
  std::array<Staged, 2> branches;
  for (const bool taken : {true, false}) {
    const auto f = [&](const Tensors& /*none*/) {
      results[taken] = branch(taken);
      return take_leaves("cond", results[taken].leaves, kBranchNames[taken]);
    };
    branches[taken] = stager.stage_once({}, f);
    stager.check_repeats(branches[taken], {}, f);
  }
  results[1].leaves.assign(stand_ins_for(branches[1]));
  check_branches_agree(results, stand_ins_for(branches[0]));
  const Tensors operands = concatenated(Tensors{predicate}, share_inputs(branches));
  const Call call("cond");
  const Cond both{stager.finish(std::move(branches[1].graph)), stager.finish(std::move(branches[0].graph))};
  Tensors values = apply_to_all(both, operands);
  // If both branches just return a half-precision input, give that very tensor, so that `apply_loop` sees it unchanged.
  for (size_t i = 0; i < values.size(); ++i) {
    const auto input_of = [&](const Graph& graph) {
      return std::ranges::find(graph.inputs, graph.outputs[i]) - graph.inputs.begin();
    };
    if (!is_half(values[i].dtype())) continue;
    const int64_t input = input_of(both.on_true->graph());
    const int64_t operand = input + 1;  // The predicate comes first.
    if (operand < std::ssize(operands) && input == input_of(both.on_false->graph())) values[i] = operands[operand];
  }
  results[1].leaves.assign(values);
}

/// Runs each branch for the examples that take it.
void run_both(const Predicate& predicate, const RandomBranch& stream, Branch branch) {
  std::array<WholeTree, 2> results;
  std::array<Tensors, 2> leaves;
  for (const bool taken : {true, false}) {
    stream.take(static_cast<uint64_t>(taken));
    leaves[taken] = predicate.run_where(taken, [&] {
      results[taken] = branch(taken);
      return usable_leaves("cond", results[taken].leaves, kBranchNames[taken]);
    });
  }
  check_branches_agree(results, leaves[0]);
  const FlatTree& result = results[1].leaves;
  for (size_t leaf = 0; leaf < result.size(); ++leaf) result[leaf] = predicate.choose(leaves[1][leaf], leaves[0][leaf]);
}

}  // namespace

bool run_cond(const Tensor& pred, Branch branch) {
  const NestedCall nested("cond");
  const std::optional<Predicate> predicate = known_predicate("cond", pred);
  if (!predicate) {
    stage_cond(checked_predicate("cond", pred), branch);
    return true;
  }
  const RandomBranch stream;
  if (predicate->can_be(true) && predicate->can_be(false)) {
    run_both(*predicate, stream, branch);
    return true;
  }
  const bool taken = !predicate->can_be(false);
  stream.take(static_cast<uint64_t>(taken));
  const WholeTree result = branch(taken);
  if (predicate->is_mapped()) {
    const Call call("cond");
    Outline(result).check_comparable("the result");
  }
  return taken;
}

}  // namespace lamina::internal
