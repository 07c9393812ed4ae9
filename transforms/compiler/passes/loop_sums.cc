#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/loop_sums.h>
#include <lamina/transforms/compiler/tuning.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

class LoopSums {
 public:
  LoopSums(Graph& graph, Node node, Tuning tuning)
      : graph_(graph),
        node_(std::move(node)),
        scan_(*node_.primitive.get_if<Scan>()),
        tuning_(tuning),
        original_(scan_.body->graph()),
        body_(original_),
        producers_(producers_of(original_)),
        uses_(use_counts(original_)) {}

  void append() && {
    std::vector<std::pair<int, std::vector<ValueId>>> moved;
    for (int carry = 0; carry < scan_.carries && scan_.length > 0; ++carry) {
      if (std::vector<ValueId> terms = take_terms(carry); !terms.empty()) moved.emplace_back(carry, std::move(terms));
    }
    std::vector<int> products;
    for (int output = scan_.carries; output < std::ssize(original_.outputs) && scan_.length > 0; ++output) {
      const ValueId value = original_.outputs[output];
      if (comes_from_small_factors(value) && origin_of(value).primitive.is_one_of<Contract>())
        products.push_back(output);
    }
    if (moved.empty() && products.empty()) return graph_.nodes.push_back(std::move(node_));

    // The scan comes first, but which stacks it must give is known only once the sums have been written.
    const size_t place = graph_.nodes.size();
    for (const auto& [carry, terms] : moved) {
      const ValueId result = node_.results[carry];
      ValueId total = node_.results[carry] = graph_.add_value(graph_.types[result]);
      for (const ValueId term : terms) total = add(Binary{Binary::kAdd}, {total, sum_over_steps(term)});
      graph_.nodes.back().results = result;
    }
    for (const int output : products | std::views::reverse) {
      stack_over_steps(original_.outputs[output]);
      graph_.nodes.back().results = node_.results[output];
      node_.results.erase(node_.results.begin() + output);
      body_.outputs.erase(body_.outputs.begin() + output);
    }
    remove_moved_nodes();
    scan_.body = scan_.body->sibling(std::move(body_));
    node_.primitive = Primitive(scan_);
    graph_.nodes.insert(graph_.nodes.begin() + static_cast<ptrdiff_t>(place), std::move(node_));
  }

 private:
  /// The node that computes `value`, or null unless that is read exactly once.
  const Node* sole_producer_of(ValueId value) const {
    return producers_[value] != kNoNode && uses_[value] == 1 ? &original_.nodes[producers_[value]] : nullptr;
  }

  /// The terms of the sum `value`, or just itself.
  std::vector<ValueId> terms_of(ValueId value) const {
    std::vector<ValueId> terms;
    for (std::vector<ValueId> stack = {value}; !stack.empty();) {
      const ValueId next = stack.back();
      stack.pop_back();
      const Node* node = sole_producer_of(next);
      const Binary* binary = node != nullptr ? node->primitive.get_if<Binary>() : nullptr;
      const auto is_whole = [&](ValueId x) { return original_.shape(x) == original_.shape(value); };
      const bool is_sum =
          binary != nullptr && binary->function == Binary::kAdd && std::ranges::all_of(node->operands, is_whole);
      if (is_sum) {
        stack.insert(stack.end(), node->operands.begin(), node->operands.end());
      } else {
        terms.push_back(next);
      }
    }
    return terms;
  }

  bool comes_from_small_factors(ValueId term) const {
    const Node* node = sole_producer_of(term);
    if (node == nullptr) return false;
    if (node->primitive.is_one_of<Reshape, Permute>()) return comes_from_small_factors(node->operands[0]);
    const auto* product = node->primitive.get_if<Contract>();
    const bool is_plain_product = product != nullptr && !product->ignores_non_finite;
    if (!is_plain_product && !node->primitive.is_one_of<ScatterAdd>()) return false;
    const int64_t factors = original_.numel(node->operands[0]) + original_.numel(node->operands[1]);
    return original_.numel(term) > 0 && (tuning_.ignores_cost || 4 * factors <= original_.numel(term));
  }

  /// The node that computes `term`, beneath any views.
  const Node& origin_of(ValueId term) const {
    const Node& node = original_.nodes[producers_[term]];
    return node.primitive.is_one_of<Reshape, Permute>() ? origin_of(node.operands[0]) : node;
  }

  /// Takes from the sum that a carry holds the terms that are better added after the loop.
  std::vector<ValueId> take_terms(int carry) {
    const ValueId before = original_.inputs[carry];
    std::vector<ValueId> terms = terms_of(original_.outputs[carry]);
    if (uses_[before] != 1 || !is_floating_point(original_.dtype(before)) || std::erase(terms, before) != 1) return {};
    std::vector<ValueId> taken;
    std::ranges::copy_if(terms, std::back_inserter(taken), std::bind_front(&LoopSums::comes_from_small_factors, this));
    if (taken.empty()) return {};
    ValueId total = before;
    for (const ValueId term : terms) {
      if (!comes_from_small_factors(term)) total = body_.add_node(Binary{Binary::kAdd}, {total, term}, node_.call);
    }
    body_.outputs[carry] = total;
    return taken;
  }

  ValueId add(Primitive primitive, ValueIds operands) {
    return graph_.add_node(primitive, std::move(operands), node_.call);
  }

  /// The value that `factor` has at each step, along a new dim 0.
  ValueId stack_of(ValueId factor) {
    const Shape shape = with_dim(original_.shape(factor), 0, scan_.length);
    const auto input = std::ranges::find(original_.inputs, factor) - original_.inputs.begin();
    if (input >= scan_.carries && input < std::ssize(original_.inputs)) {
      return input < scan_.carries + scan_.sequences ? node_.operands[input]
                                                     : add(Expand{shape}, node_.operands[input]);
    }
    body_.outputs.push_back(factor);
    node_.results.push_back(graph_.add_value({shape, original_.dtype(factor)}));
    return node_.results.back();
  }

  /// The stack of an operand of a scatter, with the steps following one another along `dim`, which has `size` in each.
  ValueId end_to_end(ValueId factor, int dim, int64_t size) {
    const Shape one = with_size(original_.shape(factor), dim, size);
    Dims order = dim_range(1, rank_of(one) + 1);
    order.insert(order.begin() + dim, 0);
    const ValueId all = add(Permute{order}, add(Expand{with_dim(one, 0, scan_.length)}, stack_of(factor)));
    return add(Reshape{with_size(one, dim, size * scan_.length)}, all);
  }

  ValueId sum_over_steps(ValueId term) {
    const Node& node = original_.nodes[producers_[term]];
    const ValueId first = node.operands[0];
    if (node.primitive.is_one_of<Reshape, Permute>()) return add(node.primitive, sum_over_steps(first));
    const ValueId second = node.operands[1];
    moved_.insert(producers_[term]);
    if (const auto* scatter = node.primitive.get_if<ScatterAdd>()) {
      const int64_t size = broadcast_shapes(original_.shape(first), original_.shape(second))[scatter->dim];
      const ValueId sources = end_to_end(first, scatter->dim, size);
      return add(*scatter, {sources, end_to_end(second, scatter->dim, size)});
    }
    return product_of_stacks(node, /*keeps_steps=*/false);
  }

  ValueId stack_over_steps(ValueId term) {
    const Node& node = original_.nodes[producers_[term]];
    if (const auto* reshape = node.primitive.get_if<Reshape>())
      return add(Reshape{with_dim(reshape->shape, 0, scan_.length)}, stack_over_steps(node.operands[0]));
    if (const auto* permute = node.primitive.get_if<Permute>()) {
      Dims order = {0};
      for (const int dim : permute->dims) order.push_back(dim + 1);
      return add(Permute{order}, stack_over_steps(node.operands[0]));
    }
    moved_.insert(producers_[term]);
    return product_of_stacks(node, /*keeps_steps=*/true);
  }

  ValueId product_of_stacks(const Node& node, bool keeps_steps) {
    Contract product = *node.primitive.get_if<Contract>();
    const int label = unused_label(product);
    product.lhs.insert(product.lhs.begin(), label);
    product.rhs.insert(product.rhs.begin(), label);
    if (keeps_steps) product.result.insert(product.result.begin(), label);
    const ValueId left = stack_of(node.operands[0]);
    return add(product, {left, stack_of(node.operands[1])});
  }

  /// Drops from the body the terms that have moved, and the sums that they were in.
  void remove_moved_nodes() {
    std::vector<Node> kept;
    Flags is_gone(body_.types.size());
    for (size_t index = 0; index < body_.nodes.size(); ++index) {
      Node& node = body_.nodes[index];
      const bool goes = moved_.contains(static_cast<int>(index)) ||
                        std::ranges::any_of(node.operands, [&](ValueId x) -> bool { return is_gone[x]; });
      for (const ValueId result : node.results) is_gone[result] = goes;
      if (!goes) kept.push_back(std::move(node));
    }
    body_.nodes = std::move(kept);
  }

  Graph& graph_;
  Node node_;
  Scan scan_;
  Tuning tuning_;
  const Graph original_;
  Graph body_;
  std::vector<int> producers_;
  std::vector<int> uses_;
  std::set<int> moved_;
};

}  // namespace

void append_with_sums_after(Graph& graph, Node node, Tuning tuning) {
  LoopSums(graph, std::move(node), tuning).append();
}

}  // namespace lamina::internal
