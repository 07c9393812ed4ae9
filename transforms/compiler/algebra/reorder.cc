// An inflated value that is only ever summed need not exist. Each such sum is written out as an einsum of the value's
// factors, and computed in whatever order is cheapest. That alone gives |a ⊗ b|² = |a|² |b|², the Gram matrices for a
// sum of outer products, and one matrix product for a weighted sum over examples.

#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/algebra/bounds.h>
#include <lamina/transforms/compiler/algebra/cost.h>
#include <lamina/transforms/compiler/algebra/inflation.h>
#include <lamina/transforms/compiler/algebra/repair.h>
#include <lamina/transforms/compiler/passes/disjoint_sets.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/tuning.h>

#include <cmath>
#include <functional>
#include <map>
#include <set>

namespace lamina::internal {
namespace {

/// The inflated values that can be done without, which are called open, and the sums that use them, which are roots.
/// They form clusters, each of which is rewritten whole or not at all.
class Candidates {
 public:
  Candidates(const Graph& graph, Tuning tuning)
      : is_inflated_(inflated_values(graph, tuning)),
        open_(is_inflated_),
        is_root_(graph.types.size()),
        clusters_(graph.types.size()) {
    for (const ValueId output : graph.outputs) open_[output] = false;
    close_what_is_needed(graph);
    while (close_what_spares_nothing(graph)) close_what_is_needed(graph);
    for (const Node& node : graph.nodes) {
      for (const ValueId operand : node.operands) {
        if (!open_[operand]) continue;
        clusters_.unite(operand, node.results[0]);
        is_root_[node.results[0]] = !open_[node.results[0]];
        any_ = true;
      }
    }
  }

  bool any() const { return any_; }
  bool is_open(ValueId value) const { return value < std::ssize(open_) && open_[value]; }
  bool is_root(const Node& node) const { return !node.results.empty() && is_root_[node.results[0]]; }
  int cluster_of(const Node& node) { return clusters_.find(node.results[0]); }

 private:
  void close_what_is_needed(const Graph& graph) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const bool absorbs = !node->results.empty() && graph.numel(node->results[0]) > 0 &&
                           (open_[node->results[0]] || is_summation(*node));
      for (size_t i = 0; i < node->operands.size(); ++i) {
        if (!absorbs || !is_polynomial_in(graph, *node, i)) open_[node->operands[i]] = false;
      }
    }
  }

  /// Closes each value that is no larger than a product which has to be made anyway. Gives whether there was one.
  bool close_what_spares_nothing(const Graph& graph) {
    bool has_closed = false;
    for (const Node& node : graph.nodes) {
      const auto is_made_anyway = [&](ValueId x) {
        return !open_[x] && is_inflated_[x] && graph.numel(x) >= graph.numel(node.results[0]);
      };
      if (node.results.empty() || !open_[node.results[0]] || std::ranges::none_of(node.operands, is_made_anyway))
        continue;
      open_[node.results[0]] = false;
      has_closed = true;
    }
    return has_closed;
  }

  Flags is_inflated_;
  Flags open_;
  Flags is_root_;
  DisjointSets clusters_;
  bool any_ = false;
};

/// Computes sums from their factors, and adds a step that repairs what that gets wrong.
class Reordering {
 public:
  explicit Reordering(const Candidates& candidates) : is_open_(std::bind_front(&Candidates::is_open, &candidates)) {}

  std::optional<ValueId> from_factors(Rewriter& rewriter, const Node& sum) {
    const ValueIds factors = closed_operands(rewriter, sum);
    Graph recorded = extract(rewriter, factors, rewriter.add(sum.primitive, sum.operands));
    const auto checked = checked_examples(recorded, factors);
    const std::optional<BoundedSum> bounded = bounded_sum(rewriter, sum, is_open_, checked.has_value());
    // Clipping bounds a value only if that is rounded as its norm saw it.
    if (!bounded || (bounded->may_cancel && weighs_what_was_squared(factors))) return std::nullopt;

    ValueIds operands = {bounded->value, bounded->is_accurate};
    operands.append(factors.begin(), factors.end());
    std::optional<Axis> examples;
    if (bounded->is_quadratic) {
      squared_.emplace_back(factors.begin(), factors.end());
      note_examples(recorded, factors, bounded->is_accurate);
    } else if (checked) {
      examples = checked->first;
      operands.push_back(checked->second);
    }
    const RunStep repair{std::make_shared<Repair>(std::move(recorded), std::move(examples))};
    return rewriter.add(repair, operands, rewriter.graph().types[sum.results[0]]);
  }

 private:
  /// Factors, each with its dim of examples.
  using ExampleDims = std::set<std::pair<ValueId, int>>;

  static ExampleDims example_dims(const Sliced& one, const ValueIds& factors) {
    ExampleDims dims;
    for (const auto& [input, dim] : one.sliced_inputs()) dims.emplace(factors[input], dim);
    return dims;
  }

  /// What the open values under `sum` are computed from.
  ValueIds closed_operands(const Rewriter& rewriter, const Node& sum) const {
    ValueIds closed;
    std::set<ValueId> seen;
    for (std::vector<const Node*> nodes = {&sum}; !nodes.empty();) {
      const Node* node = nodes.back();
      nodes.pop_back();
      for (const ValueId operand : node->operands) {
        if (!seen.insert(operand).second) continue;
        if (is_open_(operand)) {
          nodes.push_back(rewriter.producer(operand));
        } else {
          closed.push_back(operand);
        }
      }
    }
    return closed;
  }

  /// Whether `factors` are those of an earlier norm, and more.
  bool weighs_what_was_squared(const ValueIds& factors) const {
    const std::set<ValueId> own(factors.begin(), factors.end());
    return std::ranges::any_of(squared_,
                               [&](const auto& theirs) { return own != theirs && std::ranges::includes(own, theirs); });
  }

  /// If a sum has one result for each example, remembers which examples are sound.
  void note_examples(const Graph& recorded, const ValueIds& factors, ValueId is_accurate) {
    const std::vector<Axis> axes = parallel_axes(recorded, recorded.nodes.back());
    if (axes.size() != 1) return;
    if (const std::optional<Sliced> one = Sliced::of(recorded, axes[0], 1)) {
      checks_.emplace_back(example_dims(*one, factors), is_accurate);
    }
  }

  /// For a sum over examples that an earlier sum has checked, their axis and which of them are sound.
  std::optional<std::pair<Axis, ValueId>> checked_examples(const Graph& recorded, const ValueIds& factors) const {
    for (const Axis& axis : summed_axes(recorded)) {
      const std::optional<Sliced> one = Sliced::of(recorded, axis, 1);
      if (!one) continue;
      const ExampleDims own = example_dims(*one, factors);
      for (const auto& [checked, is_sound] : checks_) {
        if (!checked.empty() && std::ranges::includes(own, checked)) return std::pair(axis, is_sound);
      }
    }
    return std::nullopt;
  }

  std::function<bool(ValueId)> is_open_;
  std::vector<std::set<ValueId>> squared_;
  std::vector<std::pair<ExampleDims, ValueId>> checks_;
};

}  // namespace

void reorder_contractions(Graph& graph, Tuning tuning) {
  Candidates candidates(graph, tuning);
  if (!candidates.any()) return;

  // A trial on a copy prices every cluster both ways. The factors' way must win clearly, since the model is rough,
  // unless it saves a great deal of memory.
  constexpr double kMargin = 1.2;
  constexpr int64_t kHugeBytes = 32 << 20;
  constexpr double kPenaltyIfHuge = 1.5;
  std::map<int, double> savings;
  for (const Node& node : graph.nodes) {
    if (node.results.empty() || (!candidates.is_root(node) && !candidates.is_open(node.results[0]))) continue;
    const bool is_huge = !candidates.is_root(node) && graph.bytes(node.results[0]) >= kHugeBytes;
    savings[candidates.cluster_of(node)] += (is_huge ? kPenaltyIfHuge : 1) * cost_of(graph, node);
  }
  Graph trial = graph;
  const auto is_open = std::bind_front(&Candidates::is_open, &candidates);
  Reordering tried(candidates);
  Rewriter::run(trial, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!candidates.is_root(node)) return std::nullopt;
    double& saving = savings[candidates.cluster_of(node)];
    size_t added = rewriter.nodes().size();
    const std::optional<ValueId> result = tried.from_factors(rewriter, node);
    for (; added < rewriter.nodes().size() && !tuning.ignores_cost; ++added) {
      const Node& next = rewriter.nodes()[added];
      // The recorded sum is kept only for the repair, which seldom has anything to do.
      const bool is_for_repair = as_step(next) != nullptr || std::ranges::any_of(next.operands, is_open);
      if (!is_for_repair) saving -= kMargin * cost_of(trial, next);
    }
    if (!result) saving = -INFINITY;
    return result;
  });
  Reordering reordering(candidates);
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) {
    const bool pays = candidates.is_root(node) && savings[candidates.cluster_of(node)] > 0;
    return pays ? reordering.from_factors(rewriter, node) : std::nullopt;
  });
}

}  // namespace lamina::internal
