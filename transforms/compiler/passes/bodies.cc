#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/loop_sums.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/splice.h>
#include <lamina/transforms/compiler/tuning.h>

#include <absl/functional/function_ref.h>
#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// The operand of a branch or loop that is its body's first input, and the first that is the same at every step.
struct OperandRoles {
  explicit OperandRoles(Primitive primitive) {
    if (primitive.is_one_of<Cond>()) first_input = first_fixed = 1;
    if (const auto* scan = primitive.get_if<Scan>()) first_fixed = scan->carries + scan->sequences;
    if (const auto* loop = primitive.get_if<While>()) first_fixed = loop->carries;
  }

  int first_input = 0;
  int first_fixed = 0;
};

void hoist_invariants(Graph& graph, Node& node);

/// Lowers and tidies the bodies, with the small constants among the operands built into them.
void specialize(const Graph& graph, Node& node) {
  constexpr int64_t kLargest = 256;
  const OperandRoles roles(node.primitive);
  Tensors known(node.operands.size());
  std::string key = "specialized";
  for (int i = roles.first_fixed; i < std::ssize(known); ++i) {
    if (!graph.is_constant(node.operands[i]) || graph.numel(node.operands[i]) > kLargest) continue;
    known[i] = backend::contiguous(graph.constants[node.operands[i]]);
    append_bytes(i, key);
    append_list(std::span(dense(known[i]).bytes(), graph.bytes(node.operands[i])), key);
  }
  const Flags stays = flags_of(known, [](const Tensor& x) { return !x.defined(); });
  node.primitive = with_bodies(node.primitive, [&](const Subgraph& body) {
    return body->memo().get(key, [&] {
      Graph inner = lower(*body);
      for (size_t i = 0; i < inner.inputs.size(); ++i) inner.constants[inner.inputs[i]] = known[roles.first_input + i];
      inner.inputs = chosen(inner.inputs, sublist(stays, roles.first_input));
      tidy(inner);
      for (Node& nested : std::exchange(inner.nodes, {})) {
        if (has_graph_bodies(nested)) specialize(inner, nested);
        if (nested.primitive.is_one_of<Scan, While>()) hoist_invariants(inner, nested);
        inner.nodes.push_back(std::move(nested));
      }
      return body->sibling(std::move(inner));
    });
  });
  node.operands = chosen(node.operands, stays);
}

/// A loop's body in two parts. The first takes the fixed operands, and gives what the second takes after its own.
std::pair<Subgraph, Subgraph> split_off_invariants(const Program& body, int first_fixed) {
  Graph step = body.graph();
  Graph before = step;
  before.inputs = sublist(step.inputs, first_fixed);
  before.nodes.clear();
  before.outputs.clear();
  step.nodes.clear();
  Flags is_fixed = defined_among(step.constants);
  for (const ValueId input : before.inputs) is_fixed[input] = true;
  for (const Node& node : body.graph().nodes) {
    // A check stays, since the loop may take no step.
    const bool moves = std::ranges::all_of(node.operands, [&](ValueId x) -> bool { return is_fixed[x]; }) &&
                       !is_observable(step, node);
    for (const ValueId result : node.results) is_fixed[result] = moves;
    (moves ? before : step).nodes.push_back(node);
  }
  const std::vector<int> uses = use_counts(step);
  for (const Node& node : before.nodes) {
    std::ranges::copy_if(node.results, std::back_inserter(before.outputs), [&](ValueId x) { return uses[x] > 0; });
  }
  step.inputs = concatenated(std::move(step.inputs), before.outputs);
  return {body.sibling(std::move(before)), body.sibling(std::move(step))};
}

/// Appends to `graph` what is the same at every step of the loop `node`.
void hoist_invariants(Graph& graph, Node& node) {
  const int first_fixed = OperandRoles(node.primitive).first_fixed;
  node.primitive = with_bodies(node.primitive, [&](const Subgraph& body) {
    const auto [before, step] =
        body->memo().get(key_of("hoisted", first_fixed), [&] { return split_off_invariants(*body, first_fixed); });
    node.operands = concatenated(node.operands, splice(graph, before->graph(), sublist(node.operands, first_fixed)));
    return step;
  });
}

}  // namespace

void optimize_across_bodies(Graph& graph, Tuning tuning) {
  if (std::ranges::none_of(graph.nodes, has_graph_bodies)) return;
  prune(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (has_graph_bodies(node)) specialize(graph, node);
    if (node.primitive.is_one_of<Scan, While>()) hoist_invariants(graph, node);
    if (node.primitive.is_one_of<Scan>()) {
      append_with_sums_after(graph, std::move(node), tuning);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  prune(graph);
}

}  // namespace lamina::internal
