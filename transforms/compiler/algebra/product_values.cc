#include <lamina/tensor/graph/effects.h>
#include <lamina/transforms/compiler/algebra/product_values.h>
#include <lamina/transforms/compiler/axes.h>

#include <algorithm>

namespace lamina::internal {

bool is_worth_sparing(const Graph& graph, ValueId value, Tuning tuning) {
  constexpr int64_t kLeastBytes = 1 << 20;
  return tuning.ignores_cost || graph.bytes(value) >= kLeastBytes;
}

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

bool ProductValues::is_from_large(ValueId value) {
  if (const auto known = from_large_.find(value); known != from_large_.end()) return known->second;
  const Node* node = producer_(value);
  if (node == nullptr || node->results.size() != 1 || !is_floating_point(graph_.dtype(value))) return false;
  const bool is_large =
      inflation_.is_inflated(value) && node->differentiated != nullptr && is_worth_sparing(graph_, value, tuning_);
  const bool is_safe = runs_as_kernel(*node) && !can_fail(graph_, *node);
  const bool follows = is_safe && std::ranges::any_of(node->operands, [&](ValueId x) { return is_from_large(x); });
  return from_large_[value] = is_large || follows;
}

}  // namespace lamina::internal
