// A lookup moves up the graph, past the work that makes its table, and a scatter moves down, past what is linear in it.
// The derivative of an extremum is a scatter too, as long as there are no ties.
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

namespace lamina::internal {
namespace {

/// Takes bools, and gives up the optimised graph unless all hold.
class Assumption final : public Step {
 public:
  const char* name() const override { return "Assume"; }
  bool makes_assumptions() const override { return true; }

  TensorList evaluate(std::span<Tensor> operands) const override {
    if (backend::first_zero(operands[0]) < operands[0].numel()) throw BrokenAssumption();
    return std::move(operands[0]);
  }
};

/// Positions along one dim of a value, from 0. Their own dims broadcast with its others.
struct Picks {
  int dim;
  ValueId index;
};

class ChosenElements {
 public:
  ChosenElements(Tuning tuning, bool may_assume) : tuning_(tuning), may_assume_(may_assume) {}

  std::optional<ValueId> rewrite(Rewriter& rewriter, const Node& node) {
    rewriter_ = &rewriter;
    const auto is_empty = [&](ValueId value) { return numel(value) == 0; };
    if (node.results.size() != 1 || is_empty(node.results[0]) || std::ranges::any_of(node.operands, is_empty))
      return std::nullopt;
    if (const auto* gather = node.primitive.get_if<Gather>()) return look_up_early(node, *gather);
    if (const std::optional<ValueId> result = share_without_ties(node)) return result;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto* scatter = rewriter.made_by<ScatterAdd>(node.operands[i]);
      if (scatter == nullptr || scatter->rules.skipped.enabled) continue;
      const Node& made = *rewriter.producer(node.operands[i]);
      if (!is_few(numel(made.operands[0]), node.operands[i])) continue;
      if (const std::optional<ValueId> result = scatter_late(node, i, *scatter, made)) return result;
    }
    return std::nullopt;
  }

 private:
  const Shape& shape(ValueId value) const { return rewriter_->shape(value); }
  int64_t numel(ValueId value) const { return numel_of(shape(value)); }
  ValueId add(Primitive primitive, ValueIds operands) const { return rewriter_->add(primitive, std::move(operands)); }
  ValueId binary(Binary::Function function, ValueId a, ValueId b) const { return add(Binary{function}, {a, b}); }
  ValueId integer(int64_t number) const { return rewriter_->number(number, kInt64); }

  bool is_few(int64_t count, ValueId all) const {
    constexpr int64_t kLeastSaving = 16;
    constexpr int64_t kFewestElements = 1024;
    return tuning_.ignores_cost || (numel(all) >= kFewestElements && kLeastSaving * count <= numel(all));
  }

  ValueId in_rank(ValueId value, size_t rank) const {
    return rewriter_->reshape(value, joined(unit_shape(rank - shape(value).size()), shape(value)));
  }

  /// Checks the indices, and makes them count from 0.
  Picks picks_of(ValueId index, int dim, int64_t size, const IndexRules& rules) const {
    if (!rules.are_valid) rewriter_->check_indices({dim, rules}, shape(index).size(), size, index);
    if (!rules.negative && rules.are_valid) return {dim, index};
    // The check may come later, so the positions must be safe without it.
    const ValueId from_zero =
        add(Where{}, {binary(Binary::kLt, index, integer(0)), binary(Binary::kAdd, index, integer(size)), index});
    return {dim, binary(Binary::kMinimum, binary(Binary::kMaximum, from_zero, integer(0)), integer(size - 1))};
  }

  /// The picks in a view, as picks in its operand, or with `is_forward` the other way round.
  std::optional<Picks> through_view(const Node& view, const Picks& picks, bool is_forward) const {
    const Shape& from = shape(is_forward ? view.operands[0] : view.results[0]);
    const Shape& to = shape(is_forward ? view.results[0] : view.operands[0]);
    if (!view.primitive.is_one_of<Reshape>()) return std::nullopt;
    // Only dims of size 1 may come and go.
    Shape index_shape = unit_shape(to.size());
    int dim = -1;
    int64_t covered = 1;
    for (const Axis& axis : parallel_axes(rewriter_->graph(), view)) {
      const int source = is_forward ? axis.operands[0] : axis.results[0];
      const int target = is_forward ? axis.results[0] : axis.operands[0];
      index_shape[target] = shape(picks.index)[source];
      if (source == picks.dim) dim = target;
      covered *= axis.size;
    }
    if (dim < 0 || covered != numel_of(from) || numel_of(index_shape) != numel(picks.index)) return std::nullopt;
    return Picks{dim, rewriter_->reshape(picks.index, index_shape)};
  }

  Shape picked_shape(const Shape& whole, const Picks& picks) const {
    return broadcast_shapes(with_size(whole, picks.dim, 1), shape(picks.index));
  }

  /// The picked elements of `value`, which has the rank of their index.
  ValueId picked(ValueId value, const Picks& picks, int depth = 0) {
    constexpr int kDeepest = 64;
    if (shape(value)[picks.dim] == 1) return value;
    const std::tuple key(value, picks.dim, picks.index);
    if (const auto known = picked_.find(key); known != picked_.end()) return known->second;
    const Node* node = rewriter_->producer(value);
    const std::optional<ValueId> remade =
        node != nullptr && depth < kDeepest ? remade_for(*node, picks, depth + 1) : std::nullopt;
    return picked_[key] = remade ? rewriter_->expand(*remade, picked_shape(shape(value), picks))
                                 : add(Gather{picks.dim, {.are_valid = true}}, {value, picks.index});
  }

  std::optional<ValueId> remade_for(const Node& node, const Picks& picks, int depth) {
    if (is_observable(rewriter_->graph(), node)) return std::nullopt;
    const Shape& whole = shape(node.results[0]);
    if (is_elementwise(node) || node.primitive.is_one_of<Expand, Detach>()) {
      ValueIds operands = node.operands;
      for (ValueId& operand : operands) operand = picked(in_rank(operand, whole.size()), picks, depth);
      return is_elementwise(node) ? add(node.primitive, operands) : operands[0];
    }
    if (const std::optional<Picks> inner = through_view(node, picks, /*is_forward=*/false))
      return rewriter_->reshape(
          rewriter_->expand(picked(node.operands[0], *inner, depth), picked_shape(shape(node.operands[0]), *inner)),
          picked_shape(whole, picks));
    const auto* sum = node.primitive.get_if<Sum>();
    if (sum == nullptr || sum->keepdim) return std::nullopt;
    Picks inner = picks;
    Shape index_shape = shape(picks.index);
    for (int dim = 0; dim < rank_of(shape(node.operands[0])); ++dim) {
      if (!contains(sum->dims, dim)) continue;
      index_shape = with_dim(index_shape, dim, 1);
      if (dim <= inner.dim) ++inner.dim;
    }
    inner.index = rewriter_->reshape(picks.index, index_shape);
    return add(*sum, picked(node.operands[0], inner, depth));
  }

  std::optional<ValueId> look_up_early(const Node& node, const Gather& p) {
    const ValueId table = node.operands[0];
    const Node* made = rewriter_->producer(table);
    const bool can_move = made != nullptr && (is_elementwise(*made) || made->primitive.is_one_of<Sum>());
    if (!can_move || p.rules.skipped.enabled || !is_few(numel(node.results[0]), table)) return std::nullopt;
    return rewriter_->expand(picked(table, picks_of(node.operands[1], p.dim, shape(table)[p.dim], p.rules)),
                             shape(node.results[0]));
  }

  ValueId scattered(ValueId items, const Picks& picks, const Shape& whole) const {
    const Shape all_items = broadcast_shapes(shape(items), picked_shape(whole, picks));
    return add(ScatterAdd{picks.dim, whole, {.are_valid = true}}, {rewriter_->expand(items, all_items), picks.index});
  }

  static bool is_linear_in(const Node& node, size_t operand) {
    if (const auto* unary = node.primitive.get_if<Unary>()) return unary->function == Unary::kNeg;
    const auto* binary = node.primitive.get_if<Binary>();
    if (binary == nullptr) return false;
    const Binary::Function function = binary->function;
    if (function == Binary::kMul || function == Binary::kTwiceProduct) return true;
    return operand == 0 &&
           (function == Binary::kDiv || function == Binary::kWherePositive || function == Binary::kGeluSlope);
  }

  /// Only a derivative may take the elements that were not chosen for zero, whatever they are multiplied by.
  std::optional<ValueId> scatter_late(const Node& node, size_t operand, const ScatterAdd& p, const Node& scatter) {
    const ValueId items = scatter.operands[0];
    const Shape& whole = shape(node.results[0]);
    // Items that the scatter adds up along another dim must not be spread along it again.
    if (node.differentiated == nullptr || with_size(shape(items), p.dim, 1) != with_size(p.shape, p.dim, 1))
      return std::nullopt;
    const auto picks = [&] { return picks_of(scatter.operands[1], p.dim, p.shape[p.dim], p.rules); };
    if (const auto* sum = node.primitive.get_if<Sum>()) {
      if (contains(sum->dims, p.dim)) return add(*sum, items);
      const ScatterAdd summing{p.dim, reduced_shape(p.shape, sum->dims, /*keepdim=*/true), p.rules};
      return rewriter_->reshape(add(summing, scatter.operands), whole);
    }
    if (node.primitive.is_one_of<Reshape>()) {
      const Picks before = picks();
      const std::optional<Picks> after = through_view(node, before, /*is_forward=*/true);
      if (!after) return std::nullopt;
      return scattered(rewriter_->reshape(items, with_size(whole, after->dim, shape(items)[p.dim])), *after, whole);
    }
    if (!is_linear_in(node, operand) || whole.size() != p.shape.size() || whole[p.dim] != p.shape[p.dim])
      return std::nullopt;
    ValueIds operands = node.operands;
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = i == operand ? items : picked(in_rank(operands[i], whole.size()), picks());
    return scattered(add(node.primitive, operands), picks(), whole);
  }

  const Node* binary_producer(ValueId value, Binary::Function function) const {
    const auto* made = rewriter_->made_by<Binary>(value);
    return made != nullptr && made->function == function ? rewriter_->producer(value) : nullptr;
  }

  /// The derivative rule of an extremum gives where_positive(t, shares) * shares, where shares = ties / sum(ties).
  std::optional<ValueId> share_without_ties(const Node& node) {
    const auto* product = node.primitive.get_if<Binary>();
    if (!may_assume_ || node.differentiated == nullptr || product == nullptr || product->function != Binary::kMul)
      return std::nullopt;
    const Node* masked = binary_producer(node.operands[0], Binary::kWherePositive);
    const Node* shares = binary_producer(node.operands[1], Binary::kDiv);
    if (masked == nullptr || shares == nullptr || masked->operands[1] != node.operands[1]) return std::nullopt;
    const ValueId ties = shares->operands[0];
    const ValueId count = shares->operands[1];
    const auto* sum = rewriter_->made_by<Sum>(count);
    if (sum == nullptr || !sum->keepdim || sum->dims.size() != 1 || rewriter_->producer(count)->operands[0] != ties ||
        rewriter_->made_by<Cast>(ties) == nullptr || !is_few(numel(count), ties))
      return std::nullopt;
    const ValueId is_tie = rewriter_->producer(ties)->operands[0];
    if (rewriter_->graph().dtype(is_tie) != kBool) return std::nullopt;

    const ValueId is_alone = binary(Binary::kEq, count, rewriter_->number(1, rewriter_->graph().dtype(count)));
    rewriter_->add(RunStep{std::make_shared<Assumption>()}, is_alone, {shape(is_alone), kBool});
    const int dim = sum->dims[0];
    const int64_t size = shape(ties)[dim];
    const Shape line = unit_shape(shape(ties).size());
    const ValueId positions = rewriter_->reshape(add(Iota{size}, {}), with_size(line, dim, size));
    const ValueId index =
        add(Extremum{Binary::kMinimum, {dim}, /*keepdim=*/true}, add(Where{}, {is_tie, positions, integer(size - 1)}));
    const Shape& whole = shape(node.results[0]);
    const Picks picks{dim + rank_of(whole) - rank_of(line), in_rank(index, whole.size())};
    return scattered(picked(in_rank(masked->operands[0], whole.size()), picks), picks, whole);
  }

  Tuning tuning_;
  bool may_assume_;
  Rewriter* rewriter_ = nullptr;
  std::map<std::tuple<ValueId, int, ValueId>, ValueId> picked_;
};

}  // namespace

void touch_only_chosen_elements(Graph& graph, Tuning tuning, bool may_assume) {
  ChosenElements chosen(tuning, may_assume);
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) { return chosen.rewrite(rewriter, node); });
  remove_dead_code(graph);
}

}  // namespace lamina::internal
