#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/graph/trace.h>
#include <lamina/transforms/linearize.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina::internal {
namespace {

/// Takes the nodes that depend on the inputs from `first_tangent` on out of `graph`, with the outputs from
/// `first_slope` on. What they read of the rest becomes further outputs of `graph`, and their own first inputs.
Graph split_off_linear_part(Graph& graph, size_t first_tangent, size_t first_slope) {
  Graph linear = graph;
  linear.inputs = sublist(graph.inputs, first_tangent);
  linear.outputs = sublist(graph.outputs, first_slope);
  graph.outputs.resize(first_slope);
  Flags depends(graph.types.size());
  for (const ValueId input : linear.inputs) depends[input] = true;
  std::erase_if(linear.nodes, [&](const Node& node) {
    const bool is_linear = std::ranges::any_of(node.operands, [&](ValueId value) { return depends[value]; });
    for (const ValueId result : node.results) depends[result] = is_linear;
    return !is_linear;
  });
  prune(linear, linear.nodes.size());
  const std::vector<int> uses = use_counts(linear);
  std::vector<ValueId> saved;
  for (ValueId value = 0; value < std::ssize(uses); ++value) {
    if (uses[value] > 0 && !depends[value] && !graph.is_constant(value)) saved.push_back(value);
  }
  linear.inputs = concatenated(saved, linear.inputs);
  graph.outputs = concatenated(std::move(graph.outputs), saved);
  prune(graph, graph.nodes.size());
  return linear;
}

Tensors checked_tangents(const FlatTree& tangents, const ResultTypes& types) {
  const Call call("linearize");
  Tensors leaves = tangents.usable_leaves("the tangents");
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (leaves[leaf].shape() != types[leaf].shape)
      fail(tangents.name_leaf("the tangents", leaf), " has shape ", leaves[leaf].shape(), ", but its argument has ",
           types[leaf].shape, ".");
    leaves[leaf] = leaves[leaf].to(types[leaf].dtype);
  }
  return leaves;
}

}  // namespace

PushForward run_linearize(const FlatTree& arguments, absl::FunctionRef<ResultTrees()> body) {
  Tensors points;
  {
    const Call call("linearize");
    check_floating_leaves(arguments, "the arguments");
    points = arguments.usable_leaves("the arguments");
  }
  ResultTrees result;
  // This level wraps nothing. It is there to be counted by operations that ask how many derivatives may be taken.
  const Running<JvpLevel> level("linearize");
  const Trace run = trace("linearize", points, [&](const Tensors& traced) {
    arguments.assign(to_list(traced));
    result = body();
    const Call call("linearize");
    return concatenated(result.value.usable_leaves("the result"), result.aux.usable_leaves("the aux result"));
  });

  const size_t inputs = run.inputs.size();
  const ResultTypes types = types_of(points);
  Graph graph = stage_derivative(*run.program, concatenated(types_of(run.inputs), types), [&](const Tensors& all) {
    Tensors tangents = sublist(all, inputs);
    tangents.resize(inputs);
    const Pushed pushed =
        push_through(std::bind_front(&Program::replay, run.program), sublist(all, 0, inputs), tangents);
    const size_t count = result.value.size();
    return concatenated(pushed.values,
                        with_zeros(sublist(pushed.tangents, 0, count), pushed.values, Flags(count, true)));
  });
  const auto linear = std::make_shared<const Program>(split_off_linear_part(graph, inputs, run.results.size()));

  // A loop computes its values and tangents together, so it needs some of the second to give the first.
  Tensors operands = run.inputs;
  for (const TensorType& type : types) operands.push_back(zeros_if_undefined({}, type));
  const Tensors all = Program(std::move(graph)).replay(std::move(operands));
  result.value.assign(to_list(sublist(all, 0, result.value.size())));
  result.aux.assign(to_list(sublist(all, result.value.size(), result.aux.size())));
  return [linear, types, saved = sublist(all, run.results.size())](const FlatTree& tangents, const FlatTree& slopes) {
    slopes.assign(to_list(linear->replay(concatenated(saved, checked_tangents(tangents, types)))));
  };
}

}  // namespace lamina::internal
