
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <map>
#include <utility>

namespace lamina::internal {
namespace {

bool is_addition(const Graph& graph, const Node* node) {
  const Binary* binary = node != nullptr ? node->primitive.get_if<Binary>() : nullptr;
  return binary != nullptr && binary->function == Binary::kAdd &&
         graph.shape(node->operands[0]) == graph.shape(node->operands[1]);
}

/// The sum of products that have the same labels and shapes.
ValueId one_product(Rewriter& rewriter, const std::vector<ValueId>& products) {
  Contract product = *rewriter.made_by<Contract>(products[0]);
  rewriter.follow(*rewriter.producer(products[0]));
  const int label = unused_label(product);
  ValueIds stacks;
  for (Dims* labels : {&product.lhs, &product.rhs}) {
    labels->insert(labels->begin(), label);
    ValueIds factors;
    for (const ValueId value : products) factors.push_back(rewriter.producer(value)->operands[stacks.size()]);
    stacks.push_back(rewriter.stack(std::move(factors)));
  }
  return rewriter.add(product, stacks);
}

/// A stacked product holds its factors, and the other terms, until the end of the sum. So a sum ends where they come to
/// a few times its own size, and the next one goes on from there.
void cut_long_sums(const Graph& graph, const std::vector<int>& uses, std::vector<bool>& is_added) {
  constexpr int64_t kMostTimesOwnSize = 4;
  std::vector<int64_t> held(graph.types.size());
  for (const Node& node : graph.nodes) {
    if (node.results.empty()) continue;
    const ValueId result = node.results[0];
    if (is_addition(graph, &node)) {
      for (const ValueId term : node.operands) held[result] += uses[term] == 1 && is_added[term] ? held[term] : 0;
      if (held[result] > kMostTimesOwnSize * graph.numel(result)) is_added[result] = false;
      continue;
    }
    const bool is_product = node.primitive.is_one_of<Contract>();
    held[result] = graph.numel(result);
    if (is_product)
      held[result] = std::min(held[result], graph.numel(node.operands[0]) + graph.numel(node.operands[1]));
  }
}

}  // namespace

void stack_repeated_products(Graph& graph) {
  constexpr size_t kFewest = 3;
  const std::vector<int> uses = use_counts(graph);
  std::vector<bool> is_added(graph.types.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId operand : node.operands) is_added[operand] = is_addition(graph, &node);
  }
  cut_long_sums(graph, uses, is_added);
  const auto is_only_added = [&](ValueId value) {
    return value < std::ssize(uses) && uses[value] == 1 && is_added[value];
  };

  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!is_addition(graph, &node) || is_only_added(node.results[0])) return std::nullopt;
    std::map<std::string, std::vector<ValueId>> alike;
    std::vector<ValueId> addends;
    for (std::vector<ValueId> open(node.operands.begin(), node.operands.end()); !open.empty();) {
      const ValueId value = open.back();
      open.pop_back();
      const Node* maker = is_only_added(value) ? rewriter.producer(value) : nullptr;
      if (is_addition(graph, maker)) {
        open.insert(open.end(), maker->operands.begin(), maker->operands.end());
      } else if (maker != nullptr && maker->primitive.is_one_of<Contract>() &&
                 graph.numel(maker->operands[0]) + graph.numel(maker->operands[1]) < graph.numel(value)) {
        alike[describe(maker->primitive) + to_string(graph.shape(maker->operands[0]))].push_back(value);
      } else {
        addends.push_back(value);
      }
    }
    if (std::ranges::none_of(alike, [](const auto& entry) { return entry.second.size() >= kFewest; }))
      return std::nullopt;
    for (const auto& [form, products] : alike)
      addends.push_back(products.size() > 1 ? one_product(rewriter, products) : products[0]);
    return rewriter.add_up(addends);
  });
  remove_dead_nodes(graph);
}

}  // namespace lamina::internal
