#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/schedule.h>
#include <lamina/transforms/compiler/codegen/work.h>
#include <lamina/transforms/compiler/passes/disjoint_sets.h>
#include <lamina/transforms/compiler/passes/groups.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>
#include <vector>

namespace lamina::internal::codegen {
namespace {

Task task_for(const Node& node) {
  Task task{{&node}};
  for (const ValueId operand : node.operands) task.inputs.emplace_back(operand, Axis::kShared);
  for (const ValueId result : node.results) task.outputs.push_back({{result, Axis::kShared}, nullptr});
  return task;
}

/// A few totals stay in variables. Many are added up in memory, which suits a short sum whose loop needs neither
/// vectors nor threads, since an outer one has them.
bool can_keep_totals(const Context& at, const Graph& graph, const Node& node, const Axis& axis) {
  if (graph.numel(node.results[0]) <= at.limit) return true;
  return at.lanes > 1 && node.primitive.is_one_of<Sum>() && axis.size <= 2 * kMostPlainTerms;
}

/// A loop over the columns of a tensor that gets more rows would copy it with long strides. Outside all loops, the node
/// has nothing to copy at all.
bool walks_across_rows(const Node& node, const Axis& axis) {
  constexpr int64_t kFewestRows = 32;
  const Assemble* p = padding_of(node);
  return p != nullptr && axis.results[0] > p->dim && p->ranges[0].length >= kFewestRows;
}

/// Axes that nodes pass on to one another form a family, such as that of a batch. Each large node joins the family that
/// keeps the most values out of memory, and smaller nodes follow.
class Scheduler {
 public:
  Scheduler(const Context& at, const Graph& graph, Flags is_large)
      : graph_(graph),
        count_(static_cast<int>(graph.nodes.size())),
        is_large_(std::move(is_large)),
        producers_(producers_of(graph)),
        dims_(graph),
        families_(0),
        chosen_(count_) {
    int numbers = dims_.end();
    for (const Node& node : graph.nodes) {
      std::vector<Choice>& choices = choices_.emplace_back();
      for (LoopAxis& axis : loop_axes(graph, node)) {
        if (walks_across_rows(node, axis)) continue;
        if (!axis.reduces || can_keep_totals(at, graph, node, axis)) choices.push_back({std::move(axis), numbers++});
      }
    }
    families_ = DisjointSets(numbers);
    scores_.resize(numbers);
  }

  std::vector<Task> run() {
    form_families();
    score_families();
    std::set<int> wanted;
    for (int index = 0; index < count_; ++index) {
      if (is_large_[index] && !choices_[index].empty()) wanted.insert(best_choice(index, nullptr)->family);
    }
    for (int index = 0; index < count_; ++index)
      chosen_[index] = is_view(graph_.nodes[index]) ? choice_of_view(index) : best_choice(index, &wanted);
    return tasks();
  }

 private:
  struct Choice {
    LoopAxis axis;
    int family;
  };

  void form_families() {
    for (int index = 0; index < count_; ++index) {
      for (const Choice& choice : choices_[index]) {
        for (const int number : dims_.along(graph_.nodes[index], choice.axis)) families_.unite(number, choice.family);
      }
    }
    for (std::vector<Choice>& choices : choices_) {
      for (Choice& choice : choices) choice.family = families_.find(choice.family);
    }
  }

  /// A value counts for a family if all that read it can take it a slice at a time, and against it if not.
  void score_families() {
    Flags is_mixed(dims_.end());
    const auto is_mixed_later = [&](const Node& node, const Axis& axis, size_t result) {
      return axis.results[result] != Axis::kShared && is_mixed[dims_.of(node.results[result], axis.results[result])];
    };
    for (int index = count_ - 1; index >= 0; --index) {
      const Node& node = graph_.nodes[index];
      for (size_t i = 0; i < node.operands.size(); ++i) {
        for (int dim = 0; dim < rank_of(graph_.shape(node.operands[i])); ++dim) {
          const auto follows = [&](const Choice& choice) {
            return choice.axis.operands[i] == dim && !(is_view(node) && is_mixed_later(node, choice.axis, 0));
          };
          const int number = dims_.of(node.operands[i], dim);
          if (number != DimNumbers::kNone && std::ranges::none_of(choices_[index], follows)) is_mixed[number] = true;
        }
      }
      // What is padded is about to be read with shifts, and so goes through memory whichever family has it.
      if (is_view(node) || padding_of(node) != nullptr) continue;
      // A family can have two axes in one node, as in the differences of all pairs. Only one of them can be a loop.
      std::map<int, double> gains;
      for (const auto& [axis, family] : choices_[index]) {
        double gain = is_control_flow(node) ? work_of(graph_, node) : 0;
        for (size_t i = 0; i < node.results.size(); ++i)
          gain += (is_mixed_later(node, axis, i) ? -1.0 : 1.0) * static_cast<double>(graph_.numel(node.results[i]));
        double& best = gains.try_emplace(family, gain).first->second;
        best = std::max(best, gain);
      }
      for (const auto& [family, gain] : gains) scores_[family] += gain;
    }
  }

  /// Whether a node that makes this choice gets its operand from the same loop.
  bool joins(const Node& node, const Choice& choice, size_t operand) const {
    const int from = producers_[node.operands[operand]];
    if (from == kNoNode || !chosen_[from] || chosen_[from]->family != choice.family || chosen_[from]->axis.reduces)
      return false;
    return dim_of_result(from, node.operands[operand]) == choice.axis.operands[operand];
  }

  int dim_of_result(int index, ValueId value) const {
    const ValueIds& results = graph_.nodes[index].results;
    return chosen_[index]->axis.results[std::ranges::find(results, value) - results.begin()];
  }

  std::optional<Choice> best_choice(int index, const std::set<int>* among) const {
    constexpr int64_t kLongEnough = 16;
    const Node& node = graph_.nodes[index];
    const auto merit = [&](const Choice& choice) {
      int64_t joined = 0;
      for (size_t i = 0; i < node.operands.size(); ++i)
        joined += joins(node, choice, i) ? graph_.numel(node.operands[i]) : 0;
      return std::tuple(scores_[choice.family], joined, std::min(choice.axis.size, kLongEnough));
    };
    const Choice* best = nullptr;
    for (const Choice& choice : choices_[index]) {
      if (among != nullptr && !among->contains(choice.family)) continue;
      if (best == nullptr || merit(choice) > merit(*best)) best = &choice;
    }
    return best != nullptr ? std::optional(*best) : std::nullopt;
  }

  /// A view costs nothing, so it is in a loop only if its operand is made there.
  std::optional<Choice> choice_of_view(int index) const {
    const Node& node = graph_.nodes[index];
    const int from = producers_[node.operands[0]];
    if (from == kNoNode || !chosen_[from] || chosen_[from]->axis.reduces) return std::nullopt;
    if (dim_of_result(from, node.operands[0]) == Axis::kShared)
      return Choice{{{chosen_[from]->axis.size, {Axis::kShared}, {Axis::kShared}}}, chosen_[from]->family};
    const auto found =
        std::ranges::find_if(choices_[index], [&](const Choice& choice) { return joins(node, choice, 0); });
    return found != choices_[index].end() ? std::optional(*found) : std::nullopt;
  }

  std::vector<Task> tasks() {
    std::vector<Edge> edges;
    for (int index = 0; index < count_; ++index) {
      const Node& node = graph_.nodes[index];
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const ValueId value = node.operands[i];
        if (producers_[value] != kNoNode)
          edges.push_back({producers_[value], index, chosen_[index] && joins(node, *chosen_[index], i), value});
      }
    }
    const std::vector<int> stages = stages_of(flags_of(chosen_, &std::optional<Choice>::has_value), edges);
    // Within a stage, loops need only what is outside all loops.
    constexpr int kOutside = -1;
    const auto place_of = [&](int index) {
      return std::pair(stages[index], chosen_[index] ? chosen_[index]->family : kOutside);
    };
    std::map<std::pair<int, int>, std::vector<int>> groups;
    for (int index = 0; index < count_; ++index) groups[place_of(index)].push_back(index);
    is_needed_outside_.resize(graph_.types.size());
    for (const Edge& edge : edges) {
      if (place_of(edge.from) != place_of(edge.to)) is_needed_outside_[edge.value] = true;
    }
    is_output_.resize(graph_.types.size());
    for (const ValueId output : graph_.outputs) is_output_[output] = true;

    std::vector<Task> tasks;
    for (const auto& [place, members] : groups) {
      if (place.second != kOutside &&
          std::ranges::any_of(members, [&](int index) -> bool { return is_large_[index]; })) {
        add_loop(members, tasks);
      } else {
        for (const int index : members) tasks.push_back(task_for(graph_.nodes[index]));
      }
    }
    return tasks;
  }

  void add_loop(const std::vector<int>& members, std::vector<Task>& tasks) {
    // A view that later tasks need is taken again after the loop, so that it is not stored.
    std::vector<Task> views;
    for (const int index : members | std::views::reverse) {
      const Node& node = graph_.nodes[index];
      if (!is_view(node) || !is_needed_outside_[node.results[0]]) continue;
      views.push_back(task_for(node));
      is_needed_outside_[node.operands[0]] = true;
    }
    Task& loop = tasks.emplace_back();
    std::set<Slicer::Source> known;
    for (const int index : members) {
      const Node& node = graph_.nodes[index];
      const LoopAxis& axis = loop.axes.emplace_back(chosen_[index]->axis);
      loop.nodes.push_back(&node);
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const Slicer::Source source(node.operands[i], axis.operands[i]);
        const bool is_uniform = graph_.is_constant(source.first) && uniform_value(graph_.constants[source.first]);
        if (!is_uniform && known.insert(source).second) loop.inputs.push_back(source);
      }
      for (size_t i = 0; i < node.results.size(); ++i) {
        const Slicer::Source source(node.results[i], axis.results[i]);
        known.insert(source);
        const bool is_stored =
            is_needed_outside_[source.first] ? !is_view(node) : static_cast<bool>(is_output_[source.first]);
        if (is_stored) loop.outputs.push_back({source, axis.reduces ? &node : nullptr});
      }
    }
    tasks.insert(tasks.end(), views.rbegin(), views.rend());
  }

  const Graph& graph_;
  int count_;
  Flags is_large_;
  std::vector<int> producers_;
  DimNumbers dims_;
  DisjointSets families_;
  std::vector<double> scores_;
  std::vector<std::vector<Choice>> choices_;
  std::vector<std::optional<Choice>> chosen_;
  Flags is_needed_outside_;
  Flags is_output_;
};

}  // namespace

std::vector<Task> schedule(const Context& at, const Graph& graph) {
  Flags is_large = flags_of(graph.nodes, [&](const Node& node) { return !at.unrolls(extent_of(graph, node)); });
  if (count_of(is_large) > 0) return Scheduler(at, graph, std::move(is_large)).run();
  std::vector<Task> tasks;
  std::ranges::transform(graph.nodes, std::back_inserter(tasks), task_for);
  return tasks;
}

Graph body_of(const Graph& graph, const Task& loop, int64_t size) {
  Slicer slicer(graph, size);
  for (const Slicer::Source& input : loop.inputs) slicer.add_input(input);
  for (size_t i = 0; i < loop.nodes.size(); ++i) slicer.add_node(*loop.nodes[i], &loop.axes[i]);
  for (const Task::Output& output : loop.outputs) slicer.add_output(output.source);
  Graph body = slicer.take();
  remove_dead_nodes(body);
  return body;
}

}  // namespace lamina::internal::codegen
