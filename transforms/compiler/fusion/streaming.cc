// Per-sample gradients that cannot be reduced to their factors are made and used a few examples at a time.
#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/algebra/inflation.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/loop_axes.h>
#include <lamina/transforms/compiler/fusion/streamed_step.h>
#include <lamina/transforms/compiler/passes/groups.h>
#include <lamina/transforms/compiler/passes/order.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/plan.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

using codegen::LoopAxis;
using codegen::Slicer;

constexpr int64_t kHeavyBytes = 2 << 20;
constexpr int64_t kLargeSumBytes = 1 << 20;
constexpr int64_t kLeastGrowth = 4;

/// For each value, whether it is summed, within a derivative, into a large gradient that is not itself an output.
Flags summed_into_large_gradients(const Graph& graph) {
  Flags is_unfinished(graph.types.size());  // Whether it is an output, or more of a derivative is made from it.
  Flags leads_there(graph.types.size());
  for (const ValueId output : graph.outputs) is_unfinished[output] = true;
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (node.results.empty()) continue;
    const ValueId result = node.results[0];
    const auto* binary = node.primitive.get_if<Binary>();
    const bool only_collects = is_view(node) || node.primitive.is_one_of<Assemble>() ||
                               (binary != nullptr && binary->function == Binary::kAdd);
    const bool is_large_sum = is_summation(node) && node.differentiated != nullptr && !is_unfinished[result] &&
                              graph.bytes(result) >= kLargeSumBytes;
    for (const ValueId x : node.operands) {
      if (only_collects ? is_unfinished[result] : node.differentiated != nullptr) is_unfinished[x] = true;
      const bool is_summed_here = is_large_sum && graph.bytes(x) / kLeastGrowth >= graph.bytes(result);
      const bool is_summed_later = leads_there[result] && graph.bytes(x) >= graph.bytes(result);
      if (is_summed_here || is_summed_later) leads_there[x] = true;
    }
  }
  return leads_there;
}

/// A rough measure of the memory that a graph takes once the algebra has had its turn.
int64_t bytes_after_algebra(Graph graph, Tuning tuning) {
  constexpr int64_t kAliveAtOnce = 8;
  tidy(graph);
  split_concatenations(graph, tuning);
  reorder_contractions(graph, tuning);
  remove_dead_code(graph);
  int64_t largest = 1;
  for (const Node& node : graph.nodes) {
    if (is_view(node)) continue;
    for (const ValueId result : node.results) largest = std::max(largest, graph.bytes(result));
  }
  return kAliveAtOnce * largest;
}

/// A source is a product in a derivative that is far larger than its factors, and has a slice for each example. A heavy
/// value is a large one that follows from sources. None of those may be needed whole.
class Streaming {
 public:
  /// Only values that are `eligible` can be sources.
  Streaming(Graph& graph, Tuning tuning, const Flags& eligible, int64_t heavy_bytes)
      : graph_(graph),
        tuning_(tuning),
        heavy_bytes_(heavy_bytes),
        count_(static_cast<int>(graph.nodes.size())),
        producers_(producers_of(graph)),
        has_effects_(std::ranges::any_of(graph.nodes, has_effect, &Node::primitive)),
        is_source_(flags_of(graph.nodes,
                            [&](const Node& node) { return examples_of_source(node) && eligible[node.results[0]]; })) {}

  void run() {
    // Giving up one source can leave a value that it shared with another without its axis.
    do {
      if (count_of(is_source_) == 0) return;
      follow_examples();
    } while (drop_sources_needed_whole());
    const Flags members = nodes_between_heavy_values();
    std::vector<Edge> edges = edges_of(graph_, producers_, members, std::bind_front(&Streaming::joins, this));
    replace_members(members, stages_of(members, with_order_of_effects(graph_, std::move(edges))));
  }

 private:
  bool can_be_sliced(const Node& node) const {
    return runs_as_kernel(node) && !node.results.empty() && !(has_effects_ && can_fail(graph_, node));
  }

  std::optional<LoopAxis> examples_of_source(const Node& node) const {
    const auto* convolution = node.primitive.get_if<Convolution>();
    const bool is_product = node.primitive.is_one_of<Contract, ScatterAdd>() ||
                            (convolution != nullptr && convolution->result == Convolution::kWeight);
    if (!is_product || node.differentiated == nullptr || !can_be_sliced(node)) return std::nullopt;
    const int64_t bytes = graph_.bytes(node.results[0]);
    const bool is_large = bytes >= kHeavyBytes &&
                          (convolution != nullptr ||
                           bytes / kLeastGrowth >= graph_.bytes(node.operands[0]) + graph_.bytes(node.operands[1]));
    if (!is_large && !tuning_.ignores_cost) return std::nullopt;
    for (const Axis& axis : parallel_axes(graph_, node)) {
      if (!contains(axis.operands, Axis::kShared)) return LoopAxis{axis};
    }
    return std::nullopt;
  }

  /// The dim along which a value has the examples of its sources, if it has any.
  std::optional<int> dim_of(ValueId value) const {
    const int from = producers_[value];
    if (from == kNoNode || !axes_[from] || axes_[from]->reduces) return std::nullopt;
    const ValueIds& results = graph_.nodes[from].results;
    return axes_[from]->results[std::ranges::find(results, value) - results.begin()];
  }

  bool is_heavy(ValueId value) const {
    return dim_of(value) && (graph_.bytes(value) >= heavy_bytes_ || is_source_[producers_[value]]);
  }

  bool follows(const Node& node, const LoopAxis& axis, size_t operand) const {
    return dim_of(node.operands[operand]) == axis.operands[operand] &&
           axes_[producers_[node.operands[operand]]]->size == axis.size;
  }

  /// A source starts afresh, so that the layers of a network are not all drawn into one loop.
  bool joins(int index, size_t operand) const {
    const Node& node = graph_.nodes[index];
    return axes_[index] && follows(node, *axes_[index], operand) &&
           (!is_source_[index] || is_heavy(node.operands[operand]));
  }

  void follow_examples() {
    axes_.assign(count_, std::nullopt);
    for (int index = 0; index < count_; ++index) {
      const Node& node = graph_.nodes[index];
      if (is_source_[index]) axes_[index] = examples_of_source(node);
      const ValueId* lead =
          std::ranges::max_element(node.operands, {}, [&](ValueId x) { return dim_of(x) ? graph_.bytes(x) : -1; });
      if (is_source_[index] || lead == node.operands.end() || !dim_of(*lead) || !can_be_sliced(node)) continue;
      for (LoopAxis& axis : codegen::loop_axes(graph_, node)) {
        const bool is_summable = !axis.reduces || !node.primitive.is_one_of<Extremum>();
        if (is_summable && follows(node, axis, lead - node.operands.begin())) axes_[index] = std::move(axis);
      }
    }
  }

  bool drop_sources_needed_whole() {
    Flags is_needed_whole(graph_.types.size());
    for (const ValueId output : graph_.outputs) is_needed_whole[output] = is_heavy(output);
    bool has_dropped = false;
    for (int index = count_ - 1; index >= 0; --index) {
      const Node& node = graph_.nodes[index];
      const bool is_kept =
          std::ranges::any_of(node.results, [&](ValueId value) -> bool { return is_needed_whole[value]; });
      if (is_kept && is_source_[index]) {
        is_source_[index] = false;
        has_dropped = true;
      }
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const ValueId operand = node.operands[i];
        // A node that is kept whole needs all its operands so. Any other needs the heavy ones that it cannot slice.
        const bool needs_whole = is_kept ? dim_of(operand).has_value() : is_heavy(operand) && !joins(index, i);
        if (needs_whole) is_needed_whole[operand] = true;
      }
    }
    return has_dropped;
  }

  /// Those that make or read heavy values, and the light work between them, such as that from norms to weights.
  Flags nodes_between_heavy_values() const {
    Flags members(count_);
    const auto heavy = [&](ValueId value) { return is_heavy(value); };
    for (int index = count_ - 1; index >= 0; --index) {
      const Node& node = graph_.nodes[index];
      members[index] =
          members[index] || std::ranges::any_of(node.operands, heavy) || std::ranges::any_of(node.results, heavy);
      for (size_t i = 0; members[index] && i < node.operands.size(); ++i) {
        if (joins(index, i)) members[producers_[node.operands[i]]] = true;
      }
    }
    return members;
  }

  void replace_members(const Flags& members, const std::vector<int>& stages) {
    using Place = std::pair<int, int64_t>;
    const auto place_of = [&](int index) {
      return members[index] ? Place(stages[index], axes_[index]->size) : Place(-1, 0);
    };
    std::map<Place, std::set<int>> groups;
    // A later group that needs a heavy value makes it again.
    for (int index = 0; index < count_; ++index) {
      if (!members[index]) continue;
      std::set<int>& group = groups[place_of(index)];
      for (std::vector<int> wanted = {index}; !wanted.empty();) {
        const int next = wanted.back();
        wanted.pop_back();
        if (!group.insert(next).second) continue;
        for (const ValueId operand : graph_.nodes[next].operands) {
          if (is_heavy(operand)) wanted.push_back(producers_[operand]);
        }
      }
    }
    Flags is_needed_outside(graph_.types.size());
    for (const ValueId output : graph_.outputs) is_needed_outside[output] = true;
    for (int index = 0; index < count_; ++index) {
      if (members[index]) continue;
      for (const ValueId operand : graph_.nodes[index].operands) is_needed_outside[operand] = true;
    }
    for (const auto& [place, group] : groups) {
      for (const int index : group) {
        for (const ValueId operand : graph_.nodes[index].operands)
          is_needed_outside[operand] = is_needed_outside[operand] || !group.contains(producers_[operand]);
      }
    }
    std::vector<Node> nodes = chosen(graph_.nodes, flags_of(members, std::logical_not()));
    for (const auto& [place, group] : groups) {
      ValueIds outputs;
      for (const int index : group) {
        for (const ValueId result : graph_.nodes[index].results) {
          if (is_needed_outside[result] && place_of(index) == place) outputs.push_back(result);
        }
      }
      nodes.push_back(step_for(group, place.second, std::move(outputs)));
    }
    graph_.nodes = std::move(nodes);
    sort_nodes(graph_, [](const Node& /*node*/) { return false; });
  }

  /// A chunk stays in the cache if it can. It can be longer if the algebra then spares it the sources.
  int64_t chunk_size(int64_t examples, int64_t source_bytes, absl::FunctionRef<Graph(int64_t)> graph_for) const {
    constexpr int64_t kChunkBytes = 2 << 20;
    const auto fitting = [&](int64_t bytes) {
      return std::clamp<int64_t>(examples * kChunkBytes / bytes, 1, examples);
    };
    const int64_t plain = fitting(source_bytes);
    const int64_t longer = fitting(bytes_after_algebra(graph_for(examples), tuning_));
    if (longer <= plain) return plain;
    const int64_t bytes = bytes_after_algebra(graph_for(longer), tuning_);
    return bytes < source_bytes / examples * longer ? longer : plain;
  }

  Node step_for(const std::set<int>& group, int64_t examples, ValueIds outputs) const {
    std::vector<Slicer::Source> inputs;
    int64_t source_bytes = 1;
    for (const int index : group) {
      const Node& node = graph_.nodes[index];
      if (is_source_[index]) source_bytes += graph_.bytes(node.results[0]);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const Slicer::Source input(node.operands[i], axes_[index]->operands[i]);
        const bool is_inside = group.contains(producers_[input.first]) || uniform_value(graph_.constants[input.first]);
        if (!is_inside && std::ranges::count(inputs, input) == 0) inputs.push_back(input);
      }
    }
    Axis axis{examples, {}, {}};
    ValueIds operands;
    for (const auto& [value, dim] : inputs) {
      operands.push_back(value);
      axis.operands.push_back(dim);
    }
    for (const ValueId output : outputs) axis.results.push_back(dim_of(output).value_or(Axis::kShared));
    const auto graph_for = [&](int64_t size) {
      Slicer slicer(graph_, size);
      for (const Slicer::Source& input : inputs) slicer.add_input(input);
      for (const int index : group) slicer.add_node(graph_.nodes[index], &*axes_[index]);
      for (size_t i = 0; i < outputs.size(); ++i) slicer.add_output({outputs[i], axis.results[i]});
      Graph body = slicer.take();
      // Its products are small now, and must not be streamed again.
      for (Node& node : body.nodes) node.differentiated = nullptr;
      return body;
    };
    const auto body_for = [&](int64_t size) {
      return std::make_shared<const Program>(graph_for(size), &Optimizer::with(tuning_));
    };
    const int64_t size = tuning_.ignores_cost ? 2 : chunk_size(examples, source_bytes, graph_for);
    const RunStep step{std::make_shared<StreamedStep>(
        axis, size, body_for(size), examples % size == 0 ? nullptr : body_for(examples % size), source_bytes)};
    return {Primitive(step), std::move(operands), std::move(outputs), graph_.nodes[*group.begin()].call};
  }

  Graph& graph_;
  Tuning tuning_;
  int64_t heavy_bytes_;
  int count_;
  std::vector<int> producers_;
  bool has_effects_;
  Flags is_source_;
  std::vector<std::optional<LoopAxis>> axes_;
};

}  // namespace

void stream_large_gradients(Graph& graph, Tuning tuning) {
  Streaming(graph, tuning, Flags(graph.types.size(), true), kHeavyBytes).run();
}

void stream_summed_gradients(Graph& graph, Tuning tuning) {
  Streaming(graph, tuning, summed_into_large_gradients(graph), kLargeSumBytes).run();
}

}  // namespace lamina::internal
