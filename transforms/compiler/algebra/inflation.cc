#include <lamina/transforms/compiler/algebra/inflation.h>
#include <lamina/transforms/compiler/tuning.h>

namespace lamina::internal {
namespace {

/// How many times its operands' size a product of ordinary values must be to count, or 0 if the node is no product.
int64_t growth_needed(const Node& node) {
  // Fusion deals with a modest broadcast better.
  constexpr int64_t kForBroadcast = 8;
  const auto* binary = node.primitive.get_if<Binary>();
  const auto* convolution = node.primitive.get_if<Convolution>();
  if (binary != nullptr) return binary->function == Binary::kMul ? kForBroadcast : 0;
  // A scatter of distinct rows only puts a branch's examples among the others.
  if (const auto* scatter = node.primitive.get_if<ScatterAdd>()) return scatter->rules.are_distinct ? 0 : 1;
  if (convolution != nullptr) return convolution->result == Convolution::kWeight ? 1 : 0;
  return node.primitive.is_one_of<Contract>() ? 1 : 0;
}

}  // namespace

Flags inflated_values(const Graph& graph, Tuning tuning) {
  const std::vector<int> producers = producers_of(graph);
  Inflation inflation(graph, tuning, [&](ValueId value) {
    return producers[value] == kNoNode ? nullptr : &graph.nodes[producers[value]];
  });
  Flags is_inflated(graph.types.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId result : node.results) is_inflated[result] = inflation.is_inflated(result);
  }
  return is_inflated;
}

bool is_summation(const Node& node) { return node.primitive.is_one_of<Sum, Contract, Norm>(); }

bool is_polynomial_in(const Graph& graph, const Node& node, size_t operand) {
  return node.primitive.visit([&]<class P>(const P& p) {
    if constexpr (std::same_as<P, Unary>) {
      return p.function == Unary::kNeg || p.function == Unary::kSquare;
    } else if constexpr (std::same_as<P, Binary>) {
      return p.function == Binary::kAdd || p.function == Binary::kSub || p.function == Binary::kMul ||
             (p.function == Binary::kDiv && operand == 0);
    } else if constexpr (std::same_as<P, Cast>) {
      return p.dtype == kFloat64 && graph.dtype(node.operands[0]) == kFloat32;
    } else {
      return kIsOneOf<P, Reshape, Permute, Expand, Detach, ProductSum, Sum, Contract, Norm>;
    }
  });
}

int64_t Inflation::factor_size(ValueId value) {
  constexpr int64_t kUnknown = -1;
  sizes_.resize(graph_.types.size(), kUnknown);
  if (sizes_[value] == kUnknown) {
    const Node* node = producer_(value);
    const bool may_be = node != nullptr && node->results.size() == 1 && is_floating_point(graph_.dtype(value));
    sizes_[value] = may_be ? measure(*node) : graph_.numel(value);
  }
  return sizes_[value];
}

int64_t Inflation::measure(const Node& node) {
  const Shape& shape = graph_.shape(node.results[0]);
  const int64_t own = numel_of(shape);
  if (node.primitive.is_one_of<Norm>()) return own;
  int64_t total = 0;
  bool inherits = false;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const ValueId operand = node.operands[i];
    if (graph_.numel(operand) == 0) return own;
    const bool is_factor = is_polynomial_in(graph_, node, i);
    inherits = inherits || (is_factor && is_inflated(operand));
    total += is_factor ? factor_size(operand) : graph_.numel(operand);
  }
  if (inherits) {
    if (!tuning_.ignores_cost) return std::min(total, own);
    return is_summation(node) ? own : 0;
  }
  const int64_t growth = growth_needed(node);
  if (growth == 0) return own;
  if (tuning_.ignores_cost) return 0;
  // Tiny examples are unrolled instead.
  const bool is_tiny = std::ranges::count_if(shape, [&](int64_t size) { return size > tuning_.small_dim_limit(); }) < 2;
  return !is_tiny && total < own / growth ? total : own;
}

}  // namespace lamina::internal
