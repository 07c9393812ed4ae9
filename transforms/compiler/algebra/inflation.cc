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
  // One of distinct rows only puts a branch's examples among the others.
  if (const auto* scatter = node.primitive.get_if<ScatterAdd>()) return scatter->rules.are_distinct ? 0 : 1;
  return node.primitive.get_if<Contract>() != nullptr ||
         (convolution != nullptr && convolution->result == Convolution::kWeight);
}

}  // namespace

bool is_summation(const Node& node) {
  return node.primitive.visit([]<class P>(const P& /*p*/) { return kIsOneOf<P, Sum, Contract, Norm>; });
}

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
  if (node.primitive.get_if<Norm>() != nullptr) return own;
  int64_t total = 0;
  bool inherits = false;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const ValueId operand = node.operands[i];
    if (graph_.numel(operand) == 0) return own;
    const bool is_factor = is_polynomial_in(graph_, node, i);
    inherits = inherits || (is_factor && is_inflated(operand));
    total += is_factor ? factor_size(operand) : graph_.numel(operand);
  }
  if (tuning_.ignores_cost) {
    const bool is_product = inherits ? !is_summation(node) : growth_needed(node) > 0;
    return is_product ? 0 : own;
  }
  if (inherits) return std::min(total, own);
  // Tiny examples are unrolled instead.
  const bool is_tiny = std::ranges::count_if(shape, [&](int64_t size) { return size > tuning_.small_dim_limit(); }) < 2;
  return !is_tiny && growth_needed(node) > 0 && total < own / growth_needed(node) ? total : own;
}

}  // namespace lamina::internal
