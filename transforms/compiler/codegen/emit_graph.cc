#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <algorithm>
#include <ranges>
#include <vector>

namespace lamina::internal::codegen {
namespace {

/// For each value, the destination of an output that is that value, or a rearrangement of it.
Destinations destinations_by_value(const Graph& graph, const Destinations& of_outputs) {
  Destinations all(graph.types.size());
  const std::vector<int> uses = use_counts(graph);
  const auto assign = [&](ValueId value, std::optional<Array> destination) {
    // Lanes that lie apart are slow to read back.
    const bool is_slow = destination && destination->lanes > 1 && destination->lane_stride != 1 && uses[value] > 1;
    if (!all[value] && !is_slow) all[value] = std::move(destination);
  };
  for (size_t i = 0; i < of_outputs.size(); ++i) assign(graph.outputs[i], of_outputs[i]);
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (node.results.empty() || !all[node.results[0]]) continue;
    const Array& destination = *all[node.results[0]];
    if (node.primitive.is_one_of<Reshape>())
      assign(node.operands[0], viewed_as(destination, graph.shape(node.operands[0])));
    if (const auto* permute = node.primitive.get_if<Permute>()) {
      Dims inverse = permute->dims;
      for (int dim = 0; dim < std::ssize(inverse); ++dim) inverse[permute->dims[dim]] = dim;
      assign(node.operands[0], permuted(destination, inverse));
    }
  }
  return all;
}

/// Says where each value of a graph is best written. One that is about to be padded goes straight into its margins.
class Places {
 public:
  Places(const Context& at, const Graph& graph, const std::vector<Task>& tasks, const Destinations& of_outputs)
      : at_(at), graph_(graph), places_(destinations_by_value(graph, of_outputs)), paddings_(graph.types.size()) {
    for (const Task& task : tasks) {
      const Node& node = *task.nodes[0];
      if (!task.is_loop() && padding_of(node) != nullptr && !at.unrolls(graph.numel(node.operands[0])))
        paddings_[node.operands[0]] = &node;
    }
  }

  /// It is asked once, when `value` is computed.
  std::optional<Array> take(ValueId value) {
    reserve(value);
    return std::exchange(places_[value], {});
  }

 private:
  void reserve(ValueId value) {
    if (places_[value] || paddings_[value] == nullptr) return;
    const ValueId whole = paddings_[value]->results[0];
    reserve(whole);
    if (!places_[whole]) places_[whole] = allocate(at_, graph_.types[whole]);
    const Assemble& p = *padding_of(*paddings_[value]);
    places_[value] = slice(*places_[whole], p.dim, at_.code().integer(p.ranges[0].start), p.ranges[0].length);
  }

  const Context& at_;
  const Graph& graph_;
  Destinations places_;
  std::vector<const Node*> paddings_;  // For each value, a node outside all loops that pads it.
};

Arrays emit_node(Operation op) {
  const ScopedValue dropping(op.at.code().drops_zeros, op.node.differentiated != nullptr);
  return op.node.primitive.visit([&](const auto& p) -> Arrays {
    if constexpr (requires { emit(p, op); }) {
      return emit(p, op);
    } else {
      return {emit_arithmetic(op)};
    }
  });
}

}  // namespace

Arrays emit_graph(const Context& at, const Graph& graph, Arrays inputs, const Destinations& destinations) {
  const std::vector<Task> tasks = schedule(at, graph);
  Places all_places(at, graph, tasks, destinations);

  // A value is let go of at its last use, which frees its memory for the next.
  std::vector<int> uses_left(graph.types.size());
  for (const ValueId output : graph.outputs) ++uses_left[output];
  for (const Task& task : tasks) {
    for (const auto& [value, dim] : task.inputs) ++uses_left[value];
  }
  std::vector<std::optional<Array>> values(graph.types.size());
  const auto keep = [&](ValueId value, Array x) {
    if (uses_left[value] > 0) values[value] = std::move(x);
  };
  const auto use = [&](ValueId value) {
    if (graph.is_constant(value)) return array_of(graph.constants[value]);
    return --uses_left[value] == 0 ? std::exchange(values[value], {}).value() : values[value].value();
  };
  for (size_t i = 0; i < inputs.size(); ++i) keep(graph.inputs[i], std::move(inputs[i]));

  for (const Task& task : tasks) {
    Arrays operands;
    for (const auto& [value, dim] : task.inputs) operands.push_back(use(value));
    // What is the same in every lane is done once, and its own loops can have vectors.
    Context own = at;
    if (std::ranges::none_of(operands, &Array::varies)) own.lanes = 1;
    Destinations places;
    for (const Task::Output& output : task.outputs)
      places.push_back(own.lanes == at.lanes ? all_places.take(output.source.first) : std::nullopt);
    Arrays results = task.is_loop() ? emit_loop(own, graph, task, std::move(operands), places)
                                    : emit_node({own, graph, *task.nodes[0], std::move(operands), places});
    for (size_t i = 0; i < results.size(); ++i) keep(task.outputs[i].source.first, std::move(results[i]));
  }
  Arrays outputs;
  std::ranges::transform(graph.outputs, std::back_inserter(outputs), use);
  return outputs;
}

}  // namespace lamina::internal::codegen
