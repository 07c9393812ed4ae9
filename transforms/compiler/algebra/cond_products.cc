#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/transforms/compiler/algebra/cond_products.h>
#include <lamina/transforms/compiler/algebra/product_values.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/splice.h>

#include <array>
#include <functional>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

Tensor constant_zeros(const TensorType& type) {
  return dense(backend::filled({}, 0, type.dtype)).view(type.shape, zero_strides(type.shape));
}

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

}  // namespace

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

}  // namespace lamina::internal
