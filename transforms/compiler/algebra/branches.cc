// Two things hide a per-sample gradient that comes out of a branch from the algebra: the `Cond` itself, and the scatter
// or mask that puts its examples among the others. A product of zeros is zero, so both can act on its factors instead.
// cond_products.cc deals with the first, and this file with the second.
#include <lamina/tensor/graph/constants.h>
#include <lamina/transforms/compiler/algebra/cond_products.h>
#include <lamina/transforms/compiler/algebra/cost.h>
#include <lamina/transforms/compiler/algebra/product_values.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// Gives a product `size` rows along a dim, by a `placing` of its factors' rows that fills the others with zeros.
class RowPlacer {
 public:
  using Placing = std::function<ValueId(ValueId rows, int dim)>;

  RowPlacer(Rewriter& rewriter, ProductValues& products, int64_t size, Placing placing)
      : rewriter_(rewriter), products_(products), size_(size), placing_(std::move(placing)) {}

  bool can_reach_factors(ValueId value, int dim) { return rows_of(value, dim).has_value(); }

  /// Of the products that `place` would make anew, as they are now.
  double cost_of_products(ValueId value, int dim) {
    const std::optional<Axis> axis = costed_.emplace(value, dim).second ? rows_of(value, dim) : std::nullopt;
    if (!axis) return 0;
    const Node& node = *rewriter_.producer(value);
    double cost = cost_of(rewriter_.graph(), node);
    for (size_t i = 0; i < node.operands.size(); ++i) cost += cost_of_products(node.operands[i], axis->operands[i]);
    return cost;
  }

  /// Whether the other rows of all that has been placed are zero.
  bool fills_with_zeros() const { return fills_with_zeros_; }

  ValueId place(ValueId value, int dim) {
    if (dim == Axis::kShared) return value;
    if (const auto found = placed_.find({value, dim}); found != placed_.end()) return found->second;
    const std::optional<Axis> axis = rows_of(value, dim);
    if (!axis) return placed_[{value, dim}] = placing_(value, dim);
    const Node& node = *rewriter_.producer(value);
    fills_with_zeros_ = fills_with_zeros_ && keeps_zero_rows(node, *axis);
    ValueIds operands;
    for (size_t i = 0; i < node.operands.size(); ++i) operands.push_back(place(node.operands[i], axis->operands[i]));
    return placed_[{value, dim}] = rewriter_.add(resized(node, *axis, size_), std::move(operands));
  }

 private:
  /// The axis of a product along `dim`.
  std::optional<Axis> rows_of(ValueId value, int dim) {
    if (dim == Axis::kShared || !products_.contains(value)) return std::nullopt;
    for (const Axis& axis : parallel_axes(rewriter_.graph(), *rewriter_.producer(value))) {
      if (axis.results[0] == dim) return axis;
    }
    return std::nullopt;
  }

  bool keeps_zero_rows(const Node& node, const Axis& axis) const {
    const auto* binary = node.primitive.get_if<Binary>();
    const bool scales = binary != nullptr && binary->function == Binary::kMul;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      // Anything else that the rows share could be infinite, and so make NaN of a zero.
      const bool is_finite_scale =
          scales && std::isfinite(uniform_value(rewriter_.graph().constants[node.operands[i]]).value_or(NAN));
      if (axis.operands[i] == Axis::kShared && !is_finite_scale) return false;
    }
    return keeps_zeros(node);
  }

  Rewriter& rewriter_;
  ProductValues& products_;
  int64_t size_;
  Placing placing_;
  bool fills_with_zeros_ = true;
  std::map<std::pair<ValueId, int>, ValueId> placed_;
  std::set<std::pair<ValueId, int>> costed_;
};

/// The vector `flat`, shaped to broadcast along `dim` of `like`.
ValueId along(Rewriter& rewriter, ValueId flat, int dim, ValueId like) {
  return rewriter.reshape(flat, with_size(unit_shape(rewriter.shape(like).size()), dim, rewriter.graph().numel(flat)));
}

/// For the rows of a branch that ran on just its own examples.
std::optional<ValueId> scatter_factors(Rewriter& rewriter, ProductValues& products, const Node& node,
                                       const ScatterAdd& p) {
  const ValueId source = node.operands[0];
  const ValueId index = node.operands[1];
  const int64_t rows = rewriter.graph().numel(index);
  const int64_t size = p.shape[p.dim];
  if (!p.rules.are_distinct || rewriter.shape(index)[p.dim] != rows ||
      rewriter.shape(source) != with_size(p.shape, p.dim, rows))
    return std::nullopt;
  RowPlacer placer(rewriter, products, size, [&](ValueId factor, int dim) {
    return rewriter.add(ScatterAdd{dim, with_size(rewriter.shape(factor), dim, size), p.rules},
                        {factor, along(rewriter, index, dim, factor)});
  });
  // The rows of zeros are multiplied too, which may cost as much as this many passes over the whole.
  constexpr double kMostPasses = 24;
  const double added = placer.cost_of_products(source, p.dim) * static_cast<double>(size - rows);
  const bool pays = added <= kMostPasses * static_cast<double>(rows) * static_cast<double>(numel_of(p.shape));
  if (!pays || !placer.can_reach_factors(source, p.dim)) return std::nullopt;
  const ValueId placed = placer.place(source, p.dim);
  if (placer.fills_with_zeros()) return placed;
  const ValueId marks = rewriter.expand(rewriter.number(1, kInt32), rewriter.shape(index));
  const ValueId counts =
      rewriter.add(ScatterAdd{p.dim, with_size(rewriter.shape(index), p.dim, size), p.rules}, {marks, index});
  return rewriter.add(Where{},
                      {rewriter.cast(counts, kBool), placed, rewriter.number(0, rewriter.graph().dtype(placed))});
}

/// For the rows of branches that ran on all examples.
std::optional<ValueId> mask_factors(Rewriter& rewriter, ProductValues& products, const Node& node) {
  const Graph& graph = rewriter.graph();
  const ValueId mask = node.operands[0];
  const Shape& shape = graph.shape(node.results[0]);
  const std::vector<Axis> axes = parallel_axes(graph, node);
  const auto rows = std::ranges::find_if(
      axes, [&](const Axis& axis) { return axis.operands[0] != Axis::kShared && axis.size == graph.numel(mask); });
  if (rows == axes.end()) return std::nullopt;
  ValueIds terms;
  for (const int side : {1, 2}) {
    const ValueId x = node.operands[side];
    if (uniform_value(graph.constants[x]) == 0) continue;
    RowPlacer placer(rewriter, products, rows->size, [&](ValueId factor, int dim) {
      const ValueId zero = rewriter.number(0, graph.dtype(factor));
      return rewriter.add(Where{},
                          {along(rewriter, mask, dim, factor), side == 1 ? factor : zero, side == 1 ? zero : factor});
    });
    if (graph.shape(x) != shape || !placer.can_reach_factors(x, rows->results[0])) return std::nullopt;
    terms.push_back(placer.place(x, rows->results[0]));
    if (!placer.fills_with_zeros()) return std::nullopt;
  }
  return terms.empty() ? std::nullopt : std::optional(rewriter.add_up(terms));
}

/// `value` with dim 0 split into `outer` rows and the rest. It is the factors of a product that are reshaped.
ValueId with_rows_split(Rewriter& rewriter, ProductValues& products, ValueId value, int64_t outer) {
  const Node* node = products.contains(value) ? rewriter.producer(value) : nullptr;
  const Shape& shape = rewriter.shape(value);
  const auto operand = [&](int i) { return with_rows_split(rewriter, products, node->operands[i], outer); };
  const auto* product = node != nullptr ? node->primitive.get_if<Contract>() : nullptr;
  if (product != nullptr && position_of(product->lhs, product->result[0]) == 0 &&
      position_of(product->rhs, product->result[0]) == 0) {
    Contract split = *product;
    const int label = std::max(std::ranges::max(split.lhs), std::ranges::max(split.rhs)) + 1;
    for (Dims* labels : {&split.lhs, &split.rhs, &split.result}) labels->insert(labels->begin(), label);
    rewriter.follow(*node);
    return rewriter.add(split, {operand(0), operand(1)});
  }
  const auto is_whole = [&](ValueId x) { return rewriter.shape(x) == shape; };
  if (node != nullptr && node->primitive.is_one_of<Binary>() && std::ranges::all_of(node->operands, is_whole))
    return rewriter.add(node->primitive, {operand(0), operand(1)});
  return rewriter.reshape(value, with_dim(with_size(shape, 0, shape[0] / outer), 0, outer));
}

/// For a branch inside several `vmap`s, which takes all their examples as one dim.
std::optional<ValueId> split_factors(Rewriter& rewriter, ProductValues& products, const Node& node, const Reshape& p) {
  const Shape& rows = rewriter.shape(node.operands[0]);
  const bool splits_rows =
      !rows.empty() && !p.shape.empty() && p.shape[0] > 1 && p.shape[0] < rows[0] && rows[0] % p.shape[0] == 0;
  if (!splits_rows || !products.contains(node.operands[0])) return std::nullopt;
  return rewriter.reshape(with_rows_split(rewriter, products, node.operands[0], p.shape[0]), p.shape);
}

}  // namespace

void expose_factors_of_branches(Graph& graph, Tuning tuning) {
  const auto is_candidate = [&](const Node& node) {
    return node.primitive.is_one_of<Cond, Where, ScatterAdd>() &&
           std::ranges::any_of(node.results, [&](ValueId x) { return is_worth_sparing(graph, x, tuning); });
  };
  if (std::ranges::none_of(graph.nodes, is_candidate)) return;
  lift_products_out_of_conds(graph, tuning);
  std::optional<ProductValues> products;
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!products) products.emplace(graph, tuning, std::bind_front(&Rewriter::producer, &rewriter));
    // Asking of each value in turn keeps the recursion shallow.
    for (const ValueId operand : node.operands) products->contains(operand);
    const auto* reshape = node.primitive.get_if<Reshape>();
    if (reshape != nullptr && is_worth_sparing(graph, node.results[0], tuning))
      return split_factors(rewriter, *products, node, *reshape);
    if (!is_candidate(node)) return std::nullopt;
    if (const auto* scatter = node.primitive.get_if<ScatterAdd>())
      return scatter_factors(rewriter, *products, node, *scatter);
    return node.primitive.is_one_of<Where>() ? mask_factors(rewriter, *products, node) : std::nullopt;
  });
  remove_dead_code(graph);
}

}  // namespace lamina::internal
