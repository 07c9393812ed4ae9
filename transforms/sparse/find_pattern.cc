// The pattern is that of the graph of the jvp, from tangent to tangent. So it follows whatever the rules do, a user's
// too.

#include <lamina/functorch/bodies/derived.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/sparse/dependence_rules.h>
#include <lamina/transforms/sparse/find_pattern.h>

#include <functional>

namespace lamina::internal {
namespace {

using FactsList = std::vector<Facts>;

bool have_same_dependence(const Facts& a, const Facts& b) {
  if (a.dependence == nullptr || b.dependence == nullptr) return a.dependence == b.dependence;
  return std::ranges::equal(*a.dependence, *b.dependence, {}, &IndexSet::identity, &IndexSet::identity);
}

class Analysis {
 public:
  explicit Analysis(int64_t most_work) : algebra_(most_work) {}

  FactsList run(const Graph& graph, FactsList inputs) {
    FactsList facts(graph.types.size());
    for (ValueId value = 0; value < std::ssize(facts); ++value)
      facts[value] = {graph.types[value], nullptr, graph.constants[value]};
    for (size_t i = 0; i < graph.inputs.size(); ++i) facts[graph.inputs[i]] = std::move(inputs[i]);
    std::vector<int> uses = use_counts(graph);
    const auto take = [&](const auto& values) {
      FactsList list;
      for (const ValueId value : values) list.push_back(--uses[value] == 0 ? std::move(facts[value]) : facts[value]);
      return list;
    };
    for (const Node& node : graph.nodes) {
      FactsList results;
      for (const ValueId value : node.results) results.push_back({graph.types[value]});
      FactsList operands = take(node.operands);
      if (!results.empty()) apply(node, std::move(operands), results);
      for (size_t i = 0; i < results.size(); ++i) facts[node.results[i]] = std::move(results[i]);
    }
    return take(graph.outputs);
  }

 private:
  void apply(const Node& node, FactsList operands, FactsList& results) {
    const Primitive primitive = node.primitive;
    if (const Cond* p = primitive.get_if<Cond>()) {
      results = branch(*p, operands);
    } else if (const While* loop = primitive.get_if<While>()) {
      results = repeat(*loop, std::move(operands));
    } else if (const Scan* steps = primitive.get_if<Scan>()) {
      scan(*steps, operands, results);
    } else if (const std::vector<Subgraph> bodies = subgraphs_of(primitive); !bodies.empty()) {
      results = run(bodies[0]->graph(), std::move(operands));
    } else if (!fold(node, operands, results)) {
      for (Facts& result : results) {
        const DependenceStep step{algebra_, operands, result.type.shape};
        result.dependence = dependence_of(primitive, step);
        if (result.dependence == nullptr) result.support = support_of(primitive, step);
      }
    }
  }

  /// Computes the results, if they are constants.
  static bool fold(const Node& node, const FactsList& operands, FactsList& results) {
    TensorList values;
    for (const Facts& operand : operands) values.push_back(operand.value);
    if (!std::ranges::all_of(values, &Tensor::defined) || has_effect(node.primitive)) return false;
    // It may be in a branch that is never taken.
    const absl::StatusOr<TensorList> computed = try_call([&] { return apply_node(node, values); });
    for (size_t i = 0; computed.ok() && i < results.size(); ++i) results[i].value = (*computed)[i];
    return computed.ok();
  }

  /// What holds for a value that is `a` or `b`, as `predicate` decides.
  Facts either(const Facts& a, const Facts& b, const Facts& predicate) {
    const Dependence choice = algebra_.spread(algebra_.everything(predicate.dependence), {}, a.type.shape);
    Facts result{a.type, algebra_.united(algebra_.united(a.dependence, b.dependence), choice)};
    if (a.value.defined() && b.value.defined() && same_elements(a.value, b.value)) return a;
    const Tensor a_support = support_of(a);
    const Tensor b_support = support_of(b);
    if (a_support.defined() && b_support.defined()) result.support = a_support | b_support;
    return result;
  }

  static bool holds(const Facts& predicate) {
    return std::ranges::count(predicate.value.to(kUInt8).to_vector<uint8_t>(), 1) > 0;
  }

  FactsList branch(const Cond& p, const FactsList& operands) {
    const Facts& predicate = operands[0];
    const auto side = [&](bool taken) { return run((taken ? p.on_true : p.on_false)->graph(), sublist(operands, 1)); };
    if (predicate.value.defined()) return side(holds(predicate));
    FactsList results = side(true);
    const FactsList others = side(false);
    for (size_t i = 0; i < results.size(); ++i) results[i] = either(results[i], others[i], predicate);
    return results;
  }

  /// Steps are followed one by one while their number is known, and then until another changes nothing.
  FactsList repeat(const While& p, FactsList state) {
    constexpr int kMostKnownSteps = 100'000;
    for (int step = 0; state[0].value.defined() && step < kMostKnownSteps; ++step) {
      if (!holds(state[0])) return sublist(state, 0, p.carries);
      std::ranges::move(run(p.body->graph(), state), state.begin());
    }
    for (bool has_changed = true; has_changed;) {
      has_changed = false;
      const FactsList next = run(p.body->graph(), state);
      for (int i = 0; i < p.carries; ++i) {
        Facts both = either(state[i], next[i], state[0]);
        both.support = Tensor();
        has_changed = has_changed || both.value.defined() != state[i].value.defined() || state[i].support.defined() ||
                      !have_same_dependence(both, state[i]);
        state[i] = std::move(both);
      }
    }
    return sublist(state, 0, p.carries);
  }

  Facts row_of(const Facts& x, int64_t row) {
    const Tensor numbers = select(algebra_.numbers(x.type.shape), 0, row);
    const auto part = [&](const Tensor& whole) { return whole.defined() ? select(whole, 0, row) : whole; };
    return {{numbers.shape(), x.type.dtype},
            DependenceAlgebra::picked(x.dependence, numbers),
            part(x.value),
            part(x.support)};
  }

  void scan(const Scan& p, const FactsList& operands, FactsList& results) {
    FactsList state = operands;
    std::vector<std::vector<IndexSet>> stacked(results.size());
    std::vector<Tensors> values(results.size(), Tensors());
    for (int64_t step = 0; step < p.length; ++step) {
      const int64_t row = p.reverse ? p.length - 1 - step : step;
      for (int i = p.carries; i < p.carries + p.sequences; ++i) state[i] = row_of(operands[i], row);
      const FactsList next = run(p.body->graph(), state);
      std::copy_n(next.begin(), p.carries, state.begin());
      for (size_t i = p.carries; i < next.size(); ++i) {
        if (next[i].value.defined()) values[i].push_back(next[i].value);
        if (next[i].dependence == nullptr) continue;
        stacked[i].resize(numel_of(results[i].type.shape));
        std::ranges::copy(*next[i].dependence, stacked[i].begin() + row * std::ssize(*next[i].dependence));
      }
    }
    std::copy_n(state.begin(), p.carries, results.begin());
    for (size_t i = p.carries; i < results.size(); ++i) {
      if (p.reverse) std::ranges::reverse(values[i]);
      if (p.length > 0 && std::ssize(values[i]) == p.length) results[i].value = stack(values[i]);
      if (!stacked[i].empty()) results[i].dependence = shared(std::move(stacked[i]));
    }
  }

  DependenceAlgebra algebra_;
};

/// Takes the inputs of `f` and then a tangent of the first, and gives the tangent of its first result.
Graph tangent_graph(const Program& f) {
  const ResultTypes types = f.input_types();
  const auto push = [&](const Tensors& inputs) {
    Tensors tangents(types.size());
    tangents[0] = inputs.back();
    const Pushed pushed =
        push_through(std::bind_front(&Program::replay, &f), sublist(inputs, 0, types.size()), tangents);
    return Tensors{zeros_if_undefined(pushed.tangents[0], type_of(pushed.values[0]))};
  };
  Graph graph =
      stage({.name = "jit", .is_isolated = true, .is_final = true}, concatenated(types, {types[0]}), push).graph;
  remove_dead_nodes(graph);
  return graph;
}

Dependence each_on_itself(int32_t count) {
  std::vector<IndexSet> sets;
  sets.reserve(count);
  for (int32_t i = 0; i < count; ++i) sets.emplace_back(std::span(&i, 1));
  return shared(std::move(sets));
}

}  // namespace

std::optional<Pattern> find_pattern(const Program& f, const Tensors& known, PatternLimits limits) {
  const Graph graph = tangent_graph(f);
  if (std::max(graph.numel(graph.inputs[0]), graph.numel(graph.outputs[0])) >= limits.entries) return std::nullopt;
  const auto at_once = Interpreter::stop_capturing();
  Pattern pattern{static_cast<int32_t>(graph.numel(graph.inputs[0]))};
  FactsList inputs;
  for (const ValueId input : graph.inputs)
    inputs.push_back({graph.types[input], nullptr, inputs.size() < known.size() ? known[inputs.size()] : Tensor()});
  inputs.back().dependence = each_on_itself(pattern.columns);
  Dependence rows;
  try {
    rows = Analysis(limits.work).run(graph, std::move(inputs))[0].dependence;
  } catch (const TooDense&) {
    return std::nullopt;
  }
  if (rows == nullptr) rows = shared(std::vector<IndexSet>(graph.numel(graph.outputs[0])));
  int64_t entries = 0;
  for (const IndexSet& row : *rows) {
    entries += std::ssize(row.items());
    if (entries > limits.entries) return std::nullopt;
    pattern.offsets.push_back(static_cast<int32_t>(entries));
  }
  pattern.indices.reserve(entries);
  for (const IndexSet& row : *rows)
    pattern.indices.insert(pattern.indices.end(), row.items().begin(), row.items().end());
  return pattern;
}

}  // namespace lamina::internal
