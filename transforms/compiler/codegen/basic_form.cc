#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/basic_form.h>
#include <lamina/transforms/compiler/codegen/spelled_out.h>
#include <lamina/transforms/compiler/codegen/work.h>
#include <lamina/transforms/compiler/passes/passes.h>

#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace lamina::internal::codegen {
namespace {

/// A sort compares all pairs.
constexpr int64_t kLongestSort = 4096;

bool can_do_without_empties(const Graph& graph, const Node& node) {
  if (node.primitive
          .is_one_of<Assemble, Sum, Norm, Contract, ScatterAdd, Put, ScatterExtremum, Require, RequireIndices>())
    return true;
  return runs_as_kernel(node) && !node.results.empty() &&
         std::ranges::all_of(node.results, [&](ValueId value) { return graph.numel(value) == 0; });
}

/// For such a node, if it has an empty operand or result.
std::optional<Tensors> apply_without_empties(Primitive primitive, const Tensors& operands) {
  const auto is_empty = [](const Tensor& x) { return x.numel() == 0; };
  Tensors zeros;
  for (const TensorType& type : result_types(primitive, operands))
    zeros.push_back(dense(backend::filled({}, 0, type.dtype)).view(type.shape, zero_strides(type.shape)));
  if (std::ranges::none_of(operands, is_empty) && std::ranges::none_of(zeros, is_empty)) return std::nullopt;
  if (primitive.is_one_of<Put, ScatterExtremum>()) return Tensors{operands[0]};
  const auto* assemble = primitive.get_if<Assemble>();
  if (assemble == nullptr || std::ranges::all_of(operands, is_empty)) return zeros;
  const Flags has_elements = flags_of(operands, std::not_fn(is_empty));
  return apply_to_all(Assemble{assemble->dim, assemble->size, chosen(assemble->ranges, has_elements)},
                      chosen(operands, has_elements));
}

/// Makes inputs of the constants whose elements differ, so that a loop can slice them like any operand, and gives them.
Tensors lift_constants(Graph& graph) {
  Tensors lifted;
  const std::vector<int> uses = use_counts(graph);
  for (ValueId value = 0; value < std::ssize(uses); ++value) {
    if (uses[value] == 0 || !graph.is_constant(value) || uniform_value(graph.constants[value])) continue;
    graph.inputs.push_back(value);
    lifted.push_back(std::exchange(graph.constants[value], {}));
  }
  return lifted;
}

Tensors apply_with_basic_bodies(Primitive primitive, Tensors operands) {
  std::vector<Graph> bodies;
  Tensors constants;
  const auto add_unused_input = [](Graph& graph, const Tensor& x) {
    graph.inputs.push_back(graph.add_value(type_of(x)));
  };
  for (const Subgraph& program : subgraphs_of(primitive)) {
    Graph body = lower(*program);
    tidy(body);
    optimize_across_bodies(body, {});
    touch_only_chosen_elements(body, {}, /*may_assume=*/false);
    body = basic_form(std::move(body));
    for (const Tensor& earlier : constants) add_unused_input(body, earlier);
    for (const Tensor& own : lift_constants(body)) {
      for (Graph& other : bodies) add_unused_input(other, own);
      constants.push_back(own);
    }
    bodies.push_back(std::move(body));
  }
  // A result that both branches have as a constant belongs to no axis, and so would keep a loop from taking the branch.
  Tensors known(bodies[0].outputs.size());
  for (size_t i = 0; bodies.size() == 2 && i < known.size(); ++i) {
    const Tensor& first = bodies[0].constants[bodies[0].outputs[i]];
    const Tensor& second = bodies[1].constants[bodies[1].outputs[i]];
    if (first.defined() && second.defined() && same_elements(first, second)) known[i] = first;
  }
  auto next = bodies.begin();
  Tensors results =
      apply_to_all(with_bodies(primitive, [&](const Subgraph& body) { return body->sibling(std::move(*next++)); }),
                   concatenated(std::move(operands), constants));
  for (size_t i = 0; i < known.size(); ++i) {
    if (known[i].defined()) results[i] = known[i];
  }
  return results;
}

}  // namespace

std::optional<std::string> obstacle_in(const Graph& graph, const Node& node) {
  const char* given = given_name(node.primitive);
  const std::string name = given != nullptr                 ? given
                           : node.differentiated != nullptr ? node.differentiated
                           : node.call != nullptr           ? node.call
                                                            : "jit";
  const auto is_empty = [&](ValueId value) { return graph.numel(value) == 0; };
  if (std::ranges::any_of(node.operands, is_empty) || std::ranges::any_of(node.results, is_empty))
    return can_do_without_empties(graph, node) ? std::nullopt : std::optional(name + " of an empty tensor");
  if (const auto* sort = node.primitive.get_if<Argsort>();
      sort != nullptr && graph.shape(node.results[0])[sort->dim] > kLongestSort)
    return "the sort of more than " + std::to_string(kLongestSort) + " elements in " + name;
  const std::vector<Subgraph> bodies = subgraphs_of(node.primitive);
  for (const Subgraph& body : bodies) {
    if (std::optional<std::string> obstacle = obstacle_in(body->graph())) return obstacle;
  }
  const bool is_fine = bodies.empty() ? can_be_spelled_out(graph, node) : !has_effect(node.primitive);
  return is_fine ? std::nullopt : std::optional(name);
}

std::optional<std::string> obstacle_in(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (std::optional<std::string> obstacle = obstacle_in(graph, node)) return obstacle;
  }
  return std::nullopt;
}

Graph basic_form(Graph graph) {
  const Program program(std::move(graph));
  const auto apply = [](const Node& node, std::span<Tensor> operands) {
    const auto unnamed = Call::pause();
    const Call call(node.call);
    const ScopedValue blamed(differentiated_operation, node.differentiated);
    Tensors all = moved_from(operands);
    if (is_control_flow(node)) return to_list(apply_with_basic_bodies(node.primitive, std::move(all)));
    if (std::optional<Tensors> results = apply_without_empties(node.primitive, all))
      return to_list(std::move(*results));
    return to_list(spelled_out(node.primitive, std::move(all)));
  };
  const auto replay = [&](Tensors inputs) { return program.interpret(std::move(inputs), apply); };
  Graph basic = stage({.name = "jit", .is_isolated = true, .is_final = true}, program.input_types(), replay).graph;
  fold_constants(basic);
  prune(basic);
  return basic;
}

bool is_basic(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [](const Node& node) {
    return !node.primitive.is_one_of<Diagonalize>() &&
           std::ranges::all_of(subgraphs_of(node.primitive),
                               [](const Subgraph& body) { return is_basic(body->graph()); });
  });
}

}  // namespace lamina::internal::codegen
