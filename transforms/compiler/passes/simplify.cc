#include <lamina/tensor/graph/constants.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <cmath>
#include <numeric>

namespace lamina::internal {
namespace {

using Replacement = std::optional<ValueId>;

/// Dividing by such a number is exactly multiplying by its reciprocal.
bool is_power_of_two(double x) { return x >= 1 && x <= 1 << 30 && x == std::exp2(std::ilogb(x)); }

/// The dims of `source` that make up `dims` of its reshape to `merged`, if that merges some of them and splits none.
std::optional<Dims> dims_merged_into(const Dims& dims, const Shape& merged, const Shape& source) {
  Dims found;
  int next = 0;
  bool merges = false;
  for (int dim = 0; dim < rank_of(merged); ++dim) {
    int64_t size = 1;
    for (; size < merged[dim]; size *= source[next++]) {
      if (!contains(dims, dim)) continue;
      merges = merges || size > 1;
      found.push_back(next);
    }
    if (size != merged[dim]) return std::nullopt;
  }
  return merges ? std::optional(found) : std::nullopt;
}

/// What `x` is a broadcast of, with the rank of `x`, if it is broadcast along `dim`.
Replacement broadcast_from(Rewriter& rewriter, ValueId x, int dim) {
  if (rewriter.made_by<Expand>(x) == nullptr) return std::nullopt;
  const ValueId source = rewriter.producer(x)->operands[0];
  const int own_dim = dim - rank_of(rewriter.shape(x)) + rank_of(rewriter.shape(source));
  if (own_dim >= 0 && rewriter.shape(source)[own_dim] != 1) return std::nullopt;
  return rewriter.expand(source, with_size(rewriter.shape(x), dim, 1));
}

/// Works on one slice, if all are the same, as a branch's copies of a weight are.
Replacement once_for_equal_slices(Rewriter& rewriter, const Node& node) {
  const auto is_broadcast = [&](ValueId x) { return rewriter.made_by<Expand>(x) != nullptr; };
  if (!node.primitive.is_one_of<Permute, Narrow, Sum, Norm, Extremum, Contract, Softmax>() ||
      std::ranges::none_of(node.operands, is_broadcast))
    return std::nullopt;
  for (const Axis& axis : parallel_axes(rewriter.graph(), node)) {
    ValueIds operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueId x = node.operands[i];
      if (const Replacement one = axis.operands[i] == Axis::kShared ? x : broadcast_from(rewriter, x, axis.operands[i]))
        operands.push_back(*one);
    }
    if (operands.size() == node.operands.size())
      return rewriter.expand(rewriter.add(node.primitive, operands), rewriter.shape(node.results[0]));
  }
  return std::nullopt;
}

/// The rules for one node.
class Simplifier {
 public:
  Simplifier(Rewriter& rewriter, const Node& node) : rewriter_(rewriter), graph_(rewriter.graph()), node_(node) {}

  template <class P>
  Replacement operator()(const P& /*p*/) const {
    return is_elementwise(node_) ? without_expands() : std::nullopt;
  }

  Replacement operator()(const Reshape& p) const {
    const ValueId x = node_.operands[0];
    // Reshaping before a broadcast leaves that next to the operation which can do it for free.
    if (rewriter_.made_by<Expand>(x) != nullptr) {
      const std::vector<Axis> axes = parallel_axes(graph_, node_);
      Shape kept = unit_shape(p.shape.size());
      const ValueId source = rewriter_.producer(x)->operands[0];
      const int missing = rank_of(graph_.shape(x)) - rank_of(graph_.shape(source));
      for (const Axis& axis : axes) {
        kept[axis.results[0]] = axis.operands[0] < missing ? 1 : graph_.shape(source)[axis.operands[0] - missing];
      }
      if (numel_of(p.shape) > 0 && numel_of(kept) == graph_.numel(source))
        return rewriter_.expand(rewriter_.reshape(source, kept), p.shape);
    }
    return rewriter_.reshape(x, p.shape);
  }

  Replacement operator()(const Expand& p) const { return rewriter_.expand(node_.operands[0], p.shape); }

  Replacement operator()(const Permute& p) const {
    ValueId x = node_.operands[0];
    Permute merged = p;
    if (const auto* earlier = rewriter_.made_by<Permute>(x)) {
      for (int& dim : merged.dims) dim = earlier->dims[dim];
      x = rewriter_.producer(x)->operands[0];
    }
    Dims moved;
    for (const int dim : merged.dims) {
      if (graph_.shape(x)[dim] != 1) moved.push_back(dim);
    }
    return std::ranges::is_sorted(moved) ? rewriter_.reshape(x, shape()) : rewriter_.add(merged, x);
  }

  Replacement operator()(const Narrow& p) const {
    const ValueId x = node_.operands[0];
    return p.range.step == 1 && shape() == graph_.shape(x) ? Replacement(x) : std::nullopt;
  }

  /// Every index finds the same element of a broadcast, as when a branch picks its examples' copies of a weight.
  Replacement operator()(const Gather& p) const {
    if (!p.rules.are_valid || p.rules.skipped.enabled) return std::nullopt;
    const Replacement one = broadcast_from(rewriter_, node_.operands[0], p.dim);
    return one ? Replacement(rewriter_.expand(*one, shape())) : std::nullopt;
  }

  Replacement operator()(const Sum& p) const {
    const ValueId x = node_.operands[0];
    if (graph_.numel(x) == numel_of(shape())) return rewriter_.reshape(x, shape());

    // Flattening only to sum, as a norm often does, can cost a copy.
    const Unary* function = rewriter_.made_by<Unary>(x);
    const ValueId flat = function != nullptr ? rewriter_.producer(x)->operands[0] : x;
    if (rewriter_.made_by<Reshape>(flat) == nullptr || graph_.numel(x) == 0) return std::nullopt;
    const ValueId source = rewriter_.producer(flat)->operands[0];
    const std::optional<Dims> dims = dims_merged_into(p.dims, graph_.shape(x), graph_.shape(source));
    if (!dims) return std::nullopt;
    const ValueId terms = function != nullptr ? rewriter_.add(*function, source) : source;
    return rewriter_.reshape(rewriter_.add(Sum{*dims, /*keepdim=*/false}, terms), shape());
  }

  Replacement operator()(const Norm& p) const {
    const ValueId flat = node_.operands[0];
    if (rewriter_.made_by<Reshape>(flat) == nullptr || graph_.numel(flat) == 0) return std::nullopt;
    const ValueId source = rewriter_.producer(flat)->operands[0];
    const std::optional<Dims> dims = dims_merged_into(p.dims, graph_.shape(flat), graph_.shape(source));
    if (!dims) return std::nullopt;
    return rewriter_.reshape(rewriter_.add(Norm{*dims, /*keepdim=*/false}, source), shape());
  }

  Replacement operator()(const Nondifferentiable& /*p*/) const { return node_.operands[0]; }

  Replacement operator()(const Unary& p) const {
    if (p.function == Unary::kSquare && rewriter_.made_by<Unary>(node_.operands[0]) != nullptr)
      return square(node_.operands[0]);
    return without_expands();
  }

  Replacement operator()(const Binary& p) const {
    const ValueId a = node_.operands[0];
    const ValueId b = node_.operands[1];
    const bool is_power = p.function == Binary::kPower || p.function == Binary::kConstantPower;
    if ((is_power || p.function == Binary::kMul || p.function == Binary::kDiv) && equals(b, 1))
      return rewriter_.expand(a, shape());
    if (const double divisor = uniform_value(graph_.constants[b]).value_or(0);
        p.function == Binary::kDiv && is_power_of_two(divisor)) {
      return rewriter_.expand(rewriter_.add(Binary{Binary::kMul}, {a, rewriter_.number(1 / divisor, graph_.dtype(a))}),
                              shape());
    }
    if (p.function == Binary::kMul && equals(a, 1)) return rewriter_.expand(b, shape());
    const bool squares = (is_power && equals(b, 2)) || (p.function == Binary::kMul && a == b);
    if (squares && is_floating_point(graph_.dtype(a))) return rewriter_.expand(square(a), shape());
    return without_expands();
  }

 private:
  const Shape& shape() const { return graph_.shape(node_.results[0]); }
  bool equals(ValueId value, double number) const { return uniform_value(graph_.constants[value]) == number; }

  ValueId square(ValueId x) const {
    const auto* inner = rewriter_.made_by<Unary>(x);
    const bool is_abs = inner != nullptr && inner->function == Unary::kAbs;
    return rewriter_.add(Unary{Unary::kSquare}, is_abs ? rewriter_.producer(x)->operands[0] : x);
  }

  /// An elementwise operation on only the elements that differ, and then any broadcast that is left.
  Replacement without_expands() const {
    if (numel_of(shape()) == 0) return std::nullopt;
    ValueIds operands = node_.operands;
    bool changed = false;
    for (ValueId& x : operands) {
      const ValueId before = x;
      if (rewriter_.made_by<Expand>(x) != nullptr) {
        x = rewriter_.producer(x)->operands[0];
      } else if (graph_.is_constant(x) && stored_part(graph_.constants[x]).numel() < graph_.numel(x)) {
        x = rewriter_.constant(stored_part(graph_.constants[x]));
      }
      changed = changed || x != before;
    }
    return changed ? Replacement(rewriter_.expand(rewriter_.add(node_.primitive, operands), shape())) : std::nullopt;
  }

  Rewriter& rewriter_;
  const Graph& graph_;
  const Node& node_;
};

}  // namespace

void simplify(Graph& graph) {
  Rewriter::run(graph, [](Rewriter& rewriter, const Node& node) {
    const Replacement simpler = once_for_equal_slices(rewriter, node);
    return simpler ? simpler : node.primitive.visit(Simplifier(rewriter, node));
  });
}

void tidy(Graph& graph) {
  fold_constants(graph);
  simplify(graph);
  remove_dead_code(graph);
}

void remove_detaches(Graph& graph) {
  std::vector<ValueId> current(graph.types.size());
  std::iota(current.begin(), current.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& operand : node.operands) operand = current[operand];
    if (node.primitive.is_one_of<Detach>()) current[node.results[0]] = node.operands[0];
  }
  for (ValueId& output : graph.outputs) output = current[output];
  remove_dead_nodes(graph);
}

}  // namespace lamina::internal
