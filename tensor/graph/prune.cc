#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// `body`, for only the `needed` outputs.
Subgraph with_outputs(const Subgraph& body, const Flags& needed, bool is_observed) {
  return body->memo().get(key_of("outputs", needed, is_observed), [&] {
    Graph graph = body->graph();
    graph.outputs = chosen(graph.outputs, needed);
    prune(graph, is_observed ? 0 : graph.nodes.size());
    return body->sibling(std::move(graph));
  });
}

Subgraph with_inputs(const Subgraph& body, const Flags& kept) {
  if (count_of(kept) == std::ssize(kept)) return body;
  return body->memo().get(key_of("inputs", kept), [&] {
    Graph graph = body->graph();
    graph.inputs = chosen(graph.inputs, kept);
    return body->sibling(std::move(graph));
  });
}

/// Cuts a node that has bodies down to its `needed` results, and to the operands that those need.
class Narrowing {
 public:
  Narrowing(Node& node, Flags needed, bool is_observed)
      : node_(node), needed_(std::move(needed)), is_observed_(is_observed) {}

  void run() {
    const OwnedPrimitive primitive = node_.primitive;
    if (const auto* call = primitive.get_if<Jit>()) {
      const Subgraph body = with_outputs(call->body, needed_, is_observed_);
      const Flags used = used_inputs(body->graph());
      replace(Jit{with_inputs(body, used)}, used);
    } else if (const auto* branch = primitive.get_if<Cond>()) {
      const Subgraph on_true = with_outputs(branch->on_true, needed_, is_observed_);
      const Subgraph on_false = with_outputs(branch->on_false, needed_, is_observed_);
      const Flags used = united(used_inputs(on_true->graph()), used_inputs(on_false->graph()));
      replace(Cond{with_inputs(on_true, used), with_inputs(on_false, used)}, concatenated(Flags{true}, used));
    } else if (const auto* scan = primitive.get_if<Scan>()) {
      const auto [body, used] = loop_body(scan->body, scan->carries);
      const int carries = count_of(sublist(used, 0, scan->carries));
      const int sequences = count_of(sublist(used, scan->carries, scan->sequences));
      replace(Scan{body, carries, sequences, scan->length, scan->reverse}, used);
    } else if (const auto* loop = primitive.get_if<While>()) {
      needed_[0] = true;
      const auto [body, used] = loop_body(loop->body, loop->carries);
      replace(While{body, count_of(needed_)}, used);
    }
  }

 private:
  /// A carry that a step reads is needed of the step before.
  std::pair<Subgraph, Flags> loop_body(const Subgraph& whole, int carries) {
    for (;;) {
      const Subgraph body = with_outputs(whole, needed_, is_observed_);
      const Flags used = united(used_inputs(body->graph()), sublist(needed_, 0, carries));
      const Flags more = united(needed_, sublist(used, 0, carries));
      if (more == needed_) return {with_inputs(body, used), used};
      needed_ = more;
    }
  }

  void replace(Primitive primitive, const Flags& used) {
    node_.primitive = primitive;
    node_.operands = chosen(node_.operands, used);
    node_.results = chosen(node_.results, needed_);
  }

  Node& node_;
  Flags needed_;
  bool is_observed_;
};

}  // namespace

void prune(Graph& graph, size_t first_observed) {
  Flags needed(graph.types.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  std::vector<Node> kept;
  for (; !graph.nodes.empty(); graph.nodes.pop_back()) {
    Node& node = graph.nodes.back();
    const bool is_observed = graph.nodes.size() > first_observed;
    const auto is_needed = [&](ValueId id) -> bool { return needed[id]; };
    if (std::ranges::none_of(node.results, is_needed) && !(is_observed && is_observable(graph, node))) continue;
    if (node.primitive.has_body()) Narrowing(node, flags_of(node.results, is_needed), is_observed).run();
    for (const ValueId operand : node.operands) needed[operand] = true;
    kept.push_back(std::move(node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

Graph silenced(Graph graph) {
  prune(graph, /*first_observed=*/graph.nodes.size());
  return graph;
}

Flags used_inputs(const Graph& graph) {
  const std::vector<int> uses = use_counts(graph);
  return flags_of(graph.inputs, [&](ValueId input) { return uses[input] > 0; });
}

}  // namespace lamina::internal
