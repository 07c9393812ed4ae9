#include <lamina/transforms/compile/fusion/unroll.h>
#include <lamina/transforms/compile/parameters.h>
#include <lamina/transforms/compile/passes/passes.h>
#include <lamina/transforms/compile/step.h>
#include <lamina/transforms/compile/tuning.h>
#include <ranges>

#include <functional>

namespace lamina::internal {
namespace {

class FusedStep final : public Step {
 public:
  FusedStep(std::string name, std::shared_ptr<const cpu::TileProgram> program, Shape domain)
      : name_(std::move(name)), program_(std::move(program)), domain_(std::move(domain)) {}

  const char* name() const override { return name_.c_str(); }

  TensorList evaluate(std::span<Tensor> operands) const override {
    std::optional<TensorList> results = cpu::run_tile_program(*program_, domain_, operands);
    if (!results) throw BrokenAssumption();
    return std::move(*results);
  }

  std::vector<Axis> axes() const override {
    std::vector<Axis> axes;
    for (int number = 0; number < rank_of(domain_); ++number) {
      Axis axis{domain_[number], {}, {}};
      for (const Dims& input : program_->input_axes) axis.operands.push_back(position_of(input, number));
      for (const cpu::TileProgram::Output& output : program_->outputs)
        axis.results.push_back(position_of(output.axes, number));
      if (!contains(axis.results, Axis::kShared)) axes.push_back(std::move(axis));
    }
    return axes;
  }

  Opaque resized(const Axis& axis, int64_t size) const override {
    const int number = program_->outputs[0].axes[axis.results[0]];
    return {Ref<OpaqueBody>::make<FusedStep>(name_, program_, with_size(domain_, number, size))};
  }

 private:
  std::string name_;
  std::shared_ptr<const cpu::TileProgram> program_;
  Shape domain_;
};

/// Whether the sign of a zero in this operand can change the result by more than the sign of a zero.
bool shows_sign_of_zero(const Node& node, size_t operand) {
  if (const auto* unary = node.primitive.get_if<Unary>()) {
    return unary->function == Unary::kReciprocal || unary->function == Unary::kRsqrt ||
           unary->function == Unary::kDigamma;
  }
  const auto* binary = node.primitive.get_if<Binary>();
  if (binary == nullptr) return node.primitive.get_if<SolveTriangular>() != nullptr && operand == 0;
  switch (binary->function) {
    case Binary::kAtan2: return true;
    case Binary::kDiv:
    case Binary::kFloorDivide:
    case Binary::kTruncDivide: return operand == 1;
    case Binary::kPower:
    case Binary::kConstantPower: return operand == 0;
    default: return false;
  }
}

/// For each value, whether nothing that is computed from it shows the sign of its zeros.
std::vector<bool> ignores_signs_of_zeros(const Graph& graph) {
  std::vector<bool> ignores(graph.types.size(), true);
  for (const Node& node : graph.nodes | std::views::reverse) {
    const bool results_ignore =
        std::ranges::all_of(node.results, [&](ValueId value) -> bool { return ignores[value]; });
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!results_ignore || shows_sign_of_zero(node, i)) ignores[node.operands[i]] = false;
    }
  }
  return ignores;
}

class Fusion {
 public:
  Fusion(Graph& graph, int limit)
      : graph_(graph),
        limit_(limit),
        producers_(producers_of(graph)),
        drops_zeros_(limit > 1 ? ignores_signs_of_zeros(graph) : std::vector<bool>(graph.types.size())) {
    for (const Node& node : graph.nodes) placements_.push_back(place(graph, node, limit));
  }

  void run() {
    std::vector<bool> members(placements_.size());
    for (size_t i = 0; i < members.size(); ++i) members[i] = placements_[i].has_value();
    merge_groups(graph_, members, std::bind_front(&Fusion::joins, this), std::bind_front(&Fusion::merge, this));
  }

 private:
  bool joins(int node, int operand) const {
    const Placement& from = placements_[producers_[graph_.nodes[node].operands[operand]]].value();
    const Placement& to = placements_[node].value();
    return !from.is_final && from.domain == to.domain && from.result_axes == to.operand_axes[operand];
  }

  /// Unrolling pays if work in the group mixes components and goes on from there. Otherwise loops follow memory better.
  bool needs_unrolling(const Group& group) const {
    const bool computes =
        std::ranges::any_of(group.nodes, [&](int index) { return is_elementwise(graph_.nodes[index]); });
    return std::ranges::any_of(group.nodes, [&](int index) {
      const Node& node = graph_.nodes[index];
      const bool mixes = !is_elementwise(node) && (!is_view(node) || node.primitive.get_if<Narrow>() != nullptr);
      const bool has_good_kernel =
          node.primitive.get_if<Sum>() != nullptr || (node.primitive.get_if<Assemble>() != nullptr && !computes);
      const bool ends = has_good_kernel && std::ranges::count(group.outputs, node.results[0]) > 0;
      return mixes && !ends && !placements_[index]->is_final;
    });
  }

  /// Each component costs a call of a kernel, which a short run does not repay.
  bool has_long_runs(const Group& group) const {
    const int64_t run = numel_of(placements_[group.nodes[0]]->domain);
    return std::ranges::all_of(group.nodes,
                               [&](int index) { return graph_.numel(graph_.nodes[index].results[0]) / run <= run; });
  }

  std::optional<Node> merge(const Group& group) const {
    constexpr int64_t kSmallestDomain = 256;
    constexpr int kNamesShown = 8;
    const Shape& domain = placements_[group.nodes[0]]->domain;
    std::string names;
    int operations = 0;
    for (const int index : group.nodes) {
      if (is_view(graph_.nodes[index])) continue;
      const std::string name = describe(graph_.nodes[index].primitive);
      if (++operations <= kNamesShown) names += (operations > 1 ? " " : "") + name.substr(0, name.find('{'));
    }
    const bool pays = operations > 1 && (limit_ > 1 ? needs_unrolling(group) && has_long_runs(group)
                                                    : numel_of(domain) >= kSmallestDomain);
    if (!pays && !optimize_regardless_of_cost) return std::nullopt;
    if (operations > kNamesShown) names += " and " + std::to_string(operations - kNamesShown) + " more";

    auto [program, inputs] = unroll(graph_, group, placements_, drops_zeros_);
    std::string name = "Fused{" + names + "; " + std::to_string(program.steps.size()) + " steps}";
    const Opaque step{Ref<OpaqueBody>::make<FusedStep>(std::move(name),
                                                       std::make_shared<cpu::TileProgram>(std::move(program)), domain)};
    return Node{Primitive(step), std::move(inputs), group.outputs, graph_.nodes[group.nodes[0]].call};
  }

  Graph& graph_;
  int limit_;
  std::vector<int> producers_;
  std::vector<bool> drops_zeros_;
  std::vector<std::optional<Placement>> placements_;
};

}  // namespace

void fuse_small_examples(Graph& graph) { Fusion(graph, small_dim_limit()).run(); }

void fuse_elementwise(Graph& graph) { Fusion(graph, 1).run(); }

}  // namespace lamina::internal
