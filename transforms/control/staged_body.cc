#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/compare.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/compiler/plan.h>
#include <lamina/transforms/control/staged_body.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

namespace lamina::internal {

BodyStager::BodyStager(const char* name) : options_{.name = name, .device = kMeta} {
  const Stager* outer = Stager::current();
  if (outer == nullptr) return;
  options_.is_repeat = outer->options().is_repeat;
  options_.device = outer->device();
  options_.compiler = outer->options().compiler != nullptr ? outer->options().compiler : &Optimizer::with({});

  constexpr int kDeepest = 24;
  int depth = 0;
  for (const Interpreter* level = Interpreter::innermost(); level != nullptr; level = level->parent()) {
    if (dynamic_cast<const Stager*>(level) != nullptr) ++depth;
  }
  if (depth <= kDeepest) return;
  const Call call(name);
  fail(Cause::kResourceExhausted, "staged branches and loops can nest at most ", kDeepest,
       " deep. Both branches are staged, so a recursion never ends: write it as a while_loop.");
}

Staged BodyStager::stage_once(std::span<const TensorType> types, StagedFunction f) const {
  return stage(options_, types, f);
}

void BodyStager::check_repeats(const Staged& first, std::span<const TensorType> types, StagedFunction f) const {
  // The bodies within a repeat have been checked already, and checking them again would double the work at each depth.
  if (is_for_shapes() || options_.is_repeat) return;
  StageOptions options = options_;
  options.is_repeat = true;
  const Staged second = stage(options, types, f);
  // A body within it may have computed constants out here. The first staging then has those nodes twice, unused.
  const auto alive = [](Graph graph) {
    remove_dead_nodes(graph);
    return graph;
  };
  const bool is_same =
      is_same_graph(first.graph, second.graph) || is_same_graph(alive(first.graph), alive(second.graph));
  if (is_same && std::ranges::equal(first.captures, second.captures, same_elements)) return;
  const Call call(options_.name);
  fail(
      Cause::kFailedPrecondition, "a function did something else when it was called again, so it depends on C++ state ",
      "that changes. Under jit it is staged, not run each time: keep that state in tensors that it takes and returns.");
}

Subgraph BodyStager::finish(Graph graph) const {
  remove_dead_nodes(graph);
  return std::make_shared<const Program>(std::move(graph), options_.compiler);
}

Tensors draw_keys(const char* name, const Staged& staged) {
  const Call call(name);
  Tensors keys(staged.draws);
  for (Tensor& key : keys) key = is_staging() ? next_random_key(Interpreter::innermost()) : shape_only({}, kInt64);
  return keys;
}

void carry_keys(Staged& body, int carries) {
  if (body.draws == 0) return;
  Graph& graph = body.graph;
  std::rotate(graph.inputs.begin() + carries, graph.inputs.end() - body.draws, graph.inputs.end());
  // A step must not see the carried key itself: a loop within it would go on to the keys of the later steps. No draw,
  // example or split of a key has these numbers.
  const ValueId for_next = graph.add_constant(full({}, INT64_MIN, kInt64));
  const ValueId for_step = graph.add_constant(full({}, INT64_MIN + 1, kInt64));
  for (int i = carries; i < carries + body.draws; ++i) {
    const ValueId used = std::exchange(graph.inputs[i], graph.add_value({{}, kInt64}));
    const Binary fold{Binary::kFoldKey};
    graph.nodes.insert(graph.nodes.begin(), Node{Primitive(fold), {graph.inputs[i], for_step}, {used}, "jit"});
    graph.outputs.insert(graph.outputs.begin() + i, graph.add_node(fold, {graph.inputs[i], for_next}, "jit"));
  }
}

Tensors usable_leaves(const char* call, const FlatTree& tree, const char* role) {
  const Call scope(call);
  return tree.usable_leaves(role);
}

namespace {

template <class Loop>
Tensors apply_with_constant_halves(Loop loop, Tensors operands) {
  const Graph& body = loop.body->graph();
  std::vector<int> unchanged;
  for (int i = 0; i < loop.carries; ++i) {
    if (is_half(operands[i].dtype()) && body.outputs[i] == body.inputs[i]) unchanged.push_back(i);
  }
  if (unchanged.empty()) return apply_to_all(loop, std::move(operands));
  Graph graph = body;
  for (const int i : unchanged) {
    graph.inputs.push_back(body.inputs[i]);
    graph.outputs[i] = graph.inputs[i] = graph.add_value(body.types[body.inputs[i]]);
    operands.push_back(operands[i]);
  }
  loop.body = loop.body->sibling(std::move(graph));
  Tensors results = apply_to_all(loop, operands);
  for (const int i : unchanged) results[i] = operands[i];
  return results;
}

}  // namespace

Tensors apply_loop(Scan loop, Tensors operands) {
  return apply_with_constant_halves(std::move(loop), std::move(operands));
}
Tensors apply_loop(While loop, Tensors operands) {
  return apply_with_constant_halves(std::move(loop), std::move(operands));
}

Tensors take_leaves(const char* call, const FlatTree& tree, const char* role) {
  Tensors leaves = usable_leaves(call, tree, role);
  tree.clear();
  return leaves;
}

}  // namespace lamina::internal
