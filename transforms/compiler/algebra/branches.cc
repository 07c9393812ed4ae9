// A per-sample gradient that comes out of a branch is hidden from the algebra: by the branch itself, and by what puts
// its examples among the others. A product of zeros is zero, so both can be applied to its factors instead.
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/transforms/compiler/algebra/cost.h>
#include <lamina/transforms/compiler/algebra/inflation.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>
#include <lamina/transforms/compiler/passes/splice.h>

#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// Smaller results are cheap enough to make.
bool is_worth_sparing(const Graph& graph, ValueId value, Tuning tuning) {
  constexpr int64_t kLeastBytes = 1 << 20;
  return tuning.ignores_cost || graph.bytes(value) >= kLeastBytes;
}

Tensor constant_zeros(const TensorType& type) {
  return dense(backend::filled({}, 0, type.dtype)).view(type.shape, zero_strides(type.shape));
}

/// Whether the node gives zeros when its operands are all zero.
bool keeps_zeros(const Node& node) {
  return node.primitive.visit([&]<class P>(const P& p) {
    if constexpr (std::same_as<P, Binary>) {
      return p.function == Binary::kAdd || p.function == Binary::kSub || p.function == Binary::kMul;
    } else if constexpr (std::same_as<P, Unary>) {
      return p.function == Unary::kNeg || p.function == Unary::kSquare;
    } else {
      return is_view(node) || kIsOneOf<P, Cast, ProductSum, Sum, Contract, ScatterAdd, Convolution, Assemble>;
    }
  });
}

/// Finds the inflated values, and what a derivative makes from the large ones. None of that can fail on zeros.
class ProductValues {
 public:
  using Producer = std::function<const Node*(ValueId)>;

  ProductValues(const Graph& graph, Tuning tuning, const Producer& producer)
      : graph_(graph), tuning_(tuning), producer_(producer), inflation_(graph, tuning, producer) {}

  /// Asking in the order of the nodes keeps its recursion shallow.
  bool contains(ValueId value) { return is_from_large(value) || inflation_.is_inflated(value); }

 private:
  bool is_from_large(ValueId value) {
    if (const auto known = from_large_.find(value); known != from_large_.end()) return known->second;
    const Node* node = producer_(value);
    if (node == nullptr || node->results.size() != 1 || !is_floating_point(graph_.dtype(value))) return false;
    const bool is_large =
        inflation_.is_inflated(value) && node->differentiated != nullptr && is_worth_sparing(graph_, value, tuning_);
    const bool is_safe =
        node->primitive.visit([]<class P>(const P& /*p*/) { return !kRunsItself<P>; }) && !can_fail(graph_, *node);
    const bool follows = is_safe && std::ranges::any_of(node->operands, [&](ValueId x) { return is_from_large(x); });
    return from_large_[value] = is_large || follows;
  }

  const Graph& graph_;
  Tuning tuning_;
  Producer producer_;
  Inflation inflation_;
  std::map<ValueId, bool> from_large_;
};

/// A branch in two parts. The head gives the small results and the factors, of which the tail makes the large results.
class SplitBranch {
 public:
  SplitBranch(const Program& body, Tuning tuning) : head_(body.graph()) {
    optimize_across_bodies(head_, tuning);
    expose_factors_of_branches(head_, tuning);
    tail_ = head_;
    const std::vector<int> producers = producers_of(head_);
    const auto producer = [&](ValueId x) { return producers[x] == kNoNode ? nullptr : &tail_.nodes[producers[x]]; };
    ProductValues products(tail_, tuning, producer);
    is_product_.resize(head_.types.size());
    for (const Node& node : head_.nodes) {
      for (const ValueId result : node.results) is_product_[result] = products.contains(result);
    }
    large_ = flags_of(head_.outputs, [&](ValueId x) {
      return (is_product_[x] || uniform_value(head_.constants[x]) == 0) && is_worth_sparing(head_, x, tuning);
    });
  }

  const Flags& large_results() const { return large_; }

  bool gives_zeros(size_t result) const { return uniform_value(head_.constants[head_.outputs[result]]) == 0; }

  /// Moves the `lifted` results, and the products that they come from, to the tail.
  void lift(const Flags& lifted) {
    tail_.outputs = chosen(head_.outputs, lifted);
    head_.outputs = chosen(head_.outputs, flags_of(lifted, std::logical_not()));
    Flags is_needed(tail_.types.size());
    for (const ValueId output : tail_.outputs) is_needed[output] = true;
    std::vector<Node> products;
    for (const Node& node : tail_.nodes | std::views::reverse) {
      if (node.results.empty() || !is_needed[node.results[0]] || !is_product_[node.results[0]]) continue;
      for (const ValueId operand : node.operands) is_needed[operand] = true;
      products.push_back(node);
    }
    tail_.nodes.assign(products.rbegin(), products.rend());
    tail_.inputs.clear();
    for (ValueId value = 0; value < std::ssize(is_needed); ++value) {
      if (is_needed[value] && !is_product_[value]) tail_.inputs.push_back(value);
    }
    // A constant too must be zero when the branch is not taken.
    tail_.constants.assign(tail_.constants.size(), Tensor());
  }

  const Graph& tail() const { return tail_; }

  /// The head, which also gives the inputs of both tails: its own factors, and zeros for the other's.
  Graph head_for(const std::array<SplitBranch, 2>& both) const {
    Graph head = head_;
    for (const SplitBranch& branch : both) {
      for (const ValueId factor : branch.tail_.inputs) {
        head.outputs.push_back(&branch == this ? factor
                                               : head.add_constant(constant_zeros(branch.tail_.types[factor])));
      }
    }
    remove_dead_code(head);
    return head;
  }

 private:
  Graph head_;
  Graph tail_;
  Flags is_product_;
  Flags large_;
};

/// Appends the `Cond` node, with its large products after it. Gives each of those results and what now stands for it.
std::map<ValueId, ValueId> append_with_products_after(Graph& graph, Node node, Tuning tuning) {
  const Cond branches = *node.primitive.get_if<Cond>();
  std::array both = {SplitBranch(*branches.on_true, tuning), SplitBranch(*branches.on_false, tuning)};
  const Flags lifted = united(both[0].large_results(), both[1].large_results());
  if (count_of(lifted) == 0) {
    graph.nodes.push_back(std::move(node));
    return {};
  }
  const ValueIds large = chosen(node.results, lifted);
  node.results = chosen(node.results, flags_of(lifted, std::logical_not()));
  std::array<Flags, 2> is_zero;
  std::array<ValueIds, 2> factors;
  for (const int side : {0, 1}) {
    for (size_t i = 0; i < lifted.size(); ++i) {
      if (lifted[i]) is_zero[side].push_back(both[side].gives_zeros(i));
    }
    both[side].lift(lifted);
    const Graph& tail = both[side].tail();
    for (const ValueId factor : tail.inputs) factors[side].push_back(graph.add_value(tail.types[factor]));
    node.results = concatenated(node.results, factors[side]);
  }
  node.primitive = Primitive(
      Cond{branches.on_true->sibling(both[0].head_for(both)), branches.on_false->sibling(both[1].head_for(both))});
  graph.nodes.push_back(node);

  const ValueIds if_true = splice(graph, both[0].tail(), factors[0]);
  const ValueIds if_false = splice(graph, both[1].tail(), factors[1]);
  const bool untaken_is_zero =
      std::ranges::all_of(both[0].tail().nodes, keeps_zeros) && std::ranges::all_of(both[1].tail().nodes, keeps_zeros);
  const auto joined = [&](size_t i) {
    if (is_zero[0][i] && is_zero[1][i]) return graph.add_constant(constant_zeros(graph.types[large[i]]));
    if (!untaken_is_zero) {
      const ValueId flags = node.operands[0];
      const Extremum any{Binary::kMaximum, dim_range(0, rank_of(graph.shape(flags))), /*keepdim=*/false};
      const ValueId is_taken = any.dims.empty() ? flags : graph.add_node(any, flags, node.call);
      const auto side = [&](int number, ValueId x) {
        return is_zero[number][i] ? graph.add_constant(constant_zeros(graph.types[x])) : x;
      };
      return graph.add_node(Where{}, {is_taken, side(0, if_true[i]), side(1, if_false[i])}, node.call);
    }
    if (is_zero[0][i] || is_zero[1][i]) return is_zero[1][i] ? if_true[i] : if_false[i];
    return graph.add_node(Binary{Binary::kAdd}, {if_true[i], if_false[i]}, node.call);
  };
  std::map<ValueId, ValueId> replacements;
  for (size_t i = 0; i < large.size(); ++i) replacements[large[i]] = joined(i);
  return replacements;
}

void lift_products_out_of_conds(Graph& graph, Tuning tuning) {
  std::map<ValueId, ValueId> replacements;
  const auto update = [&](ValueId& value) {
    if (const auto found = replacements.find(value); found != replacements.end()) value = found->second;
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    std::ranges::for_each(node.operands, update);
    const bool is_large =
        std::ranges::any_of(node.results, [&](ValueId x) { return is_worth_sparing(graph, x, tuning); });
    if (node.primitive.is_one_of<Cond>() && is_large && node.differentiated != nullptr && !has_effect(node.primitive)) {
      replacements.merge(append_with_products_after(graph, std::move(node), tuning));
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  std::ranges::for_each(graph.outputs, update);
  if (!replacements.empty()) prune(graph);
}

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
  Shape shape;
  shape.resize(rewriter.shape(like).size(), 1);
  shape[dim] = rewriter.graph().numel(flat);
  return rewriter.reshape(flat, shape);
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
