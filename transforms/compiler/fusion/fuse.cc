#include <lamina/tensor/graph/step.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/fusion/unroll.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/tuning.h>
#include <ranges>

#include <lamina/transforms/compiler/axes.h>
#include <functional>

namespace lamina::internal {
namespace {

class FusedStep final : public Step {
 public:
  FusedStep(std::string name, std::shared_ptr<const backend::ScalarProgram> program, Shape domain)
      : name_(std::move(name)),
        program_(std::move(program)),
        prepared_(backend::prepare(program_, rank_of(domain))),
        domain_(std::move(domain)) {}

  const char* name() const override { return name_.c_str(); }

  TensorList evaluate(std::span<Tensor> operands) const override {
    std::optional<TensorList> results = prepared_->run(domain_, operands);
    if (!results) throw BrokenAssumption();
    return std::move(*results);
  }

  bool makes_assumptions() const override {
    using Instruction = backend::ScalarProgram::Instruction;
    return std::ranges::count(program_->instructions, Instruction::kWatch, &Instruction::kind) > 0;
  }

  std::vector<Axis> axes() const override {
    std::vector<Axis> axes;
    for (int number = 0; number < rank_of(domain_); ++number) {
      Axis axis{domain_[number], {}, {}};
      for (const Dims& input : program_->input_axes) axis.operands.push_back(position_of(input, number));
      for (const backend::ScalarProgram::Output& output : program_->outputs)
        axis.results.push_back(position_of(output.axes, number));
      if (!contains(axis.results, Axis::kShared)) axes.push_back(std::move(axis));
    }
    return axes;
  }

  RunStep resized(const Axis& axis, int64_t size) const override {
    const int number = program_->outputs[0].axes[axis.results[0]];
    return {std::make_shared<FusedStep>(name_, program_, with_size(domain_, number, size))};
  }

 private:
  std::string name_;
  std::shared_ptr<const backend::ScalarProgram> program_;
  std::unique_ptr<const backend::PreparedProgram> prepared_;
  Shape domain_;
};

/// Whether the sign of a zero in this operand can change the result by more than the sign of a zero.
bool shows_sign_of_zero(const Node& node, size_t operand) {
  if (!subgraphs_of(node.primitive).empty() || node.primitive.has_body() || as_step(node) != nullptr) return true;
  if (const auto* unary = node.primitive.get_if<Unary>()) {
    return unary->function == Unary::kReciprocal || unary->function == Unary::kRsqrt ||
           unary->function == Unary::kDigamma;
  }
  const auto* binary = node.primitive.get_if<Binary>();
  if (binary == nullptr) return node.primitive.is_one_of<SolveTriangular>() && operand == 0;
  switch (binary->function) {
    case Binary::kAtan2: return true;
    case Binary::kCopysign:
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

/// Which nodes a pass fuses.
struct Reach {
  int limit;                  ///< The longest dim that is unrolled.
  int64_t most_elements = 0;  ///< If not 0, it fuses only tensors of up to so many elements, in a domain of one point.
  bool may_assume = false;
};

class Fusion {
 public:
  Fusion(Graph& graph, Tuning tuning, const Reach& reach)
      : graph_(graph),
        tuning_(tuning),
        limit_(reach.limit),
        producers_(producers_of(graph)),
        drops_zeros_(reach.may_assume ? ignores_signs_of_zeros(graph) : std::vector<bool>(graph.types.size())) {
    const auto is_tiny = [&](ValueId value) { return graph.numel(value) <= reach.most_elements; };
    for (const Node& node : graph.nodes) {
      std::optional<Placement>& placement = placements_.emplace_back(place(graph, node, limit_));
      if (!placement) continue;
      const bool suits = reach.most_elements == 0 ? !placement->domain.empty()
                                                  : std::ranges::all_of(node.operands, is_tiny) &&
                                                        std::ranges::all_of(node.results, is_tiny);
      if (!suits) placement.reset();
    }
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
      const bool mixes = !is_elementwise(node) && (!is_view(node) || node.primitive.is_one_of<Narrow>());
      const bool has_good_kernel =
          node.primitive.is_one_of<Sum>() || (node.primitive.is_one_of<Assemble>() && !computes);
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

  bool pays(const Group& group, const Shape& domain) const {
    constexpr int64_t kSmallestDomain = 256;
    if (domain.empty()) return true;
    return limit_ > 1 ? needs_unrolling(group) && has_long_runs(group) : numel_of(domain) >= kSmallestDomain;
  }

  std::optional<Node> merge(const Group& group) const {
    constexpr int kNamesShown = 8;
    if (group.nodes.size() == 1) return std::nullopt;
    const Shape& domain = placements_[group.nodes[0]]->domain;
    std::string names;
    int operations = 0;
    for (const int index : group.nodes) {
      if (is_view(graph_.nodes[index])) continue;
      const std::string name = describe(graph_.nodes[index].primitive);
      if (++operations <= kNamesShown) names += (operations > 1 ? " " : "") + name.substr(0, name.find('{'));
    }
    const bool gains = operations > 1 && pays(group, domain);
    if (!gains && !tuning_.ignores_cost) return std::nullopt;
    if (operations > kNamesShown) names += " and " + std::to_string(operations - kNamesShown) + " more";

    auto [program, inputs] = unroll(graph_, group, placements_, drops_zeros_);
    std::string name = "Fused{" + names + "; " + std::to_string(program.instructions.size()) + " instructions}";
    const RunStep step{std::make_shared<FusedStep>(
        std::move(name), std::make_shared<backend::ScalarProgram>(std::move(program)), domain)};
    return Node{Primitive(step), std::move(inputs), group.outputs, graph_.nodes[group.nodes[0]].call};
  }

  Graph& graph_;
  Tuning tuning_;
  int limit_;
  std::vector<int> producers_;
  std::vector<bool> drops_zeros_;
  std::vector<std::optional<Placement>> placements_;
};

}  // namespace

void fuse_small_examples(Graph& graph, Tuning tuning, bool may_assume) {
  Fusion(graph, tuning, {.limit = tuning.small_dim_limit(), .may_assume = may_assume}).run();
}

void fuse_elementwise(Graph& graph, Tuning tuning) { Fusion(graph, tuning, {.limit = 1}).run(); }

void fuse_scalars(Graph& graph, Tuning tuning) {
  // Beyond this, one call of a kernel is faster than an instruction for each element.
  const int most = tuning.ignores_cost ? 4 : 32;
  Fusion(graph, tuning, {.limit = most, .most_elements = most}).run();
}

}  // namespace lamina::internal
