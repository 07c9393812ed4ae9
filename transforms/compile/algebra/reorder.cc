// An inflated value that is only ever summed need not exist. Each such sum is written out as an einsum of the value's
// factors, and computed in whatever order is cheapest. That alone gives |a ⊗ b|² = |a|² |b|², the Gram matrices for a
// sum of outer products, and one matrix product for a weighted sum over examples.

#include <lamina/tensor/core/dispatch.h>
#include <lamina/transforms/compile/algebra/cost.h>
#include <lamina/transforms/compile/algebra/evaluation.h>
#include <lamina/transforms/compile/algebra/inflation.h>
#include <lamina/transforms/compile/constants.h>
#include <lamina/transforms/compile/passes/disjoint_sets.h>
#include <lamina/transforms/compile/passes/passes.h>
#include <lamina/transforms/compile/step.h>
#include <lamina/transforms/compile/tuning.h>

#include <cmath>
#include <functional>
#include <map>
#include <numeric>

namespace lamina::internal {
namespace {

class AssumeFinite final : public Step {
 public:
  const char* name() const override { return "AssumeFinite"; }

  TensorList evaluate(std::span<Tensor> operands) const override {
    const Sum everything{dim_range(0, operands[0].dim()), /*keepdim=*/false};
    const Tensor total = operands[0].dim() == 0 ? operands[0] : run_kernel(everything, operands)[0];
    if (!std::isfinite(uniform_value(total).value())) throw BrokenAssumption();
    return {};
  }
};

void assume_finite(Rewriter& rewriter, ValueId value) {
  rewriter.add_without_result(Opaque{Ref<OpaqueBody>::make<AssumeFinite>()}, value);
}

/// The inflated values that can be done without, in clusters that stand or fall together with the sums that use them.
class Candidates {
 public:
  explicit Candidates(const Graph& graph)
      : open_(graph.types.size()), is_root_(graph.types.size()), clusters_(graph.types.size()) {
    const std::vector<int> producers = producers_of(graph);
    Inflation inflation(
        graph, [&](ValueId value) { return producers[value] == kNoNode ? nullptr : &graph.nodes[producers[value]]; });
    for (const Node& node : graph.nodes) {
      for (const ValueId result : node.results) open_[result] = inflation.is_inflated(result);
    }
    for (const ValueId output : graph.outputs) open_[output] = false;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const bool absorbs = !node->results.empty() && graph.numel(node->results[0]) > 0 &&
                           (open_[node->results[0]] || is_summation(*node));
      for (size_t i = 0; i < node->operands.size(); ++i) {
        if (!absorbs || !is_polynomial_in(graph, *node, i)) open_[node->operands[i]] = false;
      }
    }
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
  std::vector<bool> open_;
  std::vector<bool> is_root_;
  DisjointSets clusters_;
  bool any_ = false;
};

/// If `term` is the sum of the squares of one value, the same sum of that value alone.
std::optional<Term> square_root_of(Rewriter& rewriter, Term term, const Candidates& candidates) {
  while (term.factors.size() == 1 && candidates.is_open(term.factors[0].value)) {
    const std::optional<Terms> next = substitute(rewriter, term, 0, *rewriter.producer(term.factors[0].value));
    if (!next || next->size() != 1) return std::nullopt;
    term = next->front();
  }
  if (term.factors.size() != 2 || term.factors[0] != term.factors[1]) return std::nullopt;
  term.factors.pop_back();
  term.coefficient = 1;
  return term;
}

/// A sum of squares found from cross terms loses its digits, or even its sign, if those cancel. This assumes that they
/// do not.
void assume_little_cancellation(Rewriter& rewriter, ValueId squares, const Term& root, const Candidates& candidates) {
  std::optional<Terms> terms = expand_fully(rewriter, {root}, std::bind_front(&Candidates::is_open, &candidates));
  if (!terms) return;
  const auto summed_size = [](const Term& term) {
    return std::accumulate(term.sizes.begin(), term.sizes.end(), 1.0, std::multiplies());
  };
  if (terms->size() == 1 && summed_size(terms->front()) == summed_size(root)) return;

  const TensorType& type = rewriter.graph().types[squares];
  const double smallest_share = type.dtype == kFloat32 ? 1e-3 : 1e-4;
  for (Term& term : *terms) {
    term.coefficient *= term.coefficient * smallest_share;
    for (size_t i = 0, count = term.factors.size(); i < count; ++i) term.factors.push_back(term.factors[i]);
  }
  const ValueId margin = rewriter.add(Binary{Binary::kSub}, {squares, evaluate_terms(rewriter, *terms, type)});
  assume_finite(rewriter, rewriter.add(Unary{Unary::kSqrt}, margin));
}

std::optional<ValueId> from_factors(Rewriter& rewriter, const Node& sum, const Candidates& candidates) {
  const TensorType& type = rewriter.graph().types[sum.results[0]];
  Term whole;
  whole.result = chained(whole.new_labels(type.shape));
  whole.factors.push_back({sum.results[0], whole.result});
  const Terms first = substitute(rewriter, whole, 0, sum).value();
  const std::optional<Terms> terms = expand_fully(rewriter, first, std::bind_front(&Candidates::is_open, &candidates));
  if (!terms) return std::nullopt;

  const ValueId result = evaluate_terms(rewriter, *terms, type);
  assume_finite(rewriter, result);
  if (const std::optional<Term> root = square_root_of(rewriter, first[0], candidates))
    assume_little_cancellation(rewriter, result, *root, candidates);
  return result;
}

}  // namespace

void reorder_contractions(Graph& graph) {
  Candidates candidates(graph);
  if (!candidates.any()) return;

  // A trial on a copy prices every cluster both ways. The factors' way must win clearly, since the model is rough.
  constexpr double kMargin = 1.2;
  std::map<int, double> savings;
  for (const Node& node : graph.nodes) {
    if (candidates.is_root(node) || (!node.results.empty() && candidates.is_open(node.results[0])))
      savings[candidates.cluster_of(node)] += cost_of(graph, node);
  }
  Graph trial = graph;
  Rewriter::run(trial, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!candidates.is_root(node)) return std::nullopt;
    double& saving = savings[candidates.cluster_of(node)];
    size_t added = rewriter.nodes().size();
    const std::optional<ValueId> result = from_factors(rewriter, node, candidates);
    for (; added < rewriter.nodes().size() && !optimize_regardless_of_cost; ++added)
      saving -= kMargin * cost_of(trial, rewriter.nodes()[added]);
    if (!result) saving = -INFINITY;
    return result;
  });
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) {
    const bool pays = candidates.is_root(node) && savings[candidates.cluster_of(node)] > 0;
    return pays ? from_factors(rewriter, node, candidates) : std::nullopt;
  });
}

}  // namespace lamina::internal
