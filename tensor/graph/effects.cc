#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/rules.h>

#include <algorithm>
#include <vector>

namespace lamina::internal {

std::vector<Subgraph> subgraphs_of(Primitive primitive) {
  std::vector<Subgraph> bodies = primitive.visit([]<class P>(const P& p) -> std::vector<Subgraph> {
    if constexpr (kIsOneOf<P, Jit, Scan, While>) return {p.body};
    if constexpr (std::same_as<P, Cond>) return {p.on_true, p.on_false};
    if constexpr (std::same_as<P, CustomRule>) return {p.rules->body()};
    if constexpr (std::same_as<P, Composite>) return {p.function->body};
    return {};
  });
  std::erase(bodies, nullptr);
  return bodies;
}

OwnedPrimitive with_bodies(Primitive primitive, absl::FunctionRef<Subgraph(const Subgraph&)> change) {
  return primitive.visit([&]<class P>(const P& before) -> OwnedPrimitive {
    P p = before;  // NOLINT(performance-unnecessary-copy-initialization): some kinds change it.
    if constexpr (std::same_as<P, Cond>) p = {change(p.on_true), change(p.on_false)};
    if constexpr (kIsOneOf<P, Jit, Scan, While>) p.body = change(p.body);
    return Primitive(p);
  });
}

bool has_effect(Primitive primitive) {
  if (const auto* custom = primitive.get_if<CustomRule>(); custom != nullptr && custom->rules->has_effect())
    return true;
  return primitive.is_one_of<Print>() || std::ranges::any_of(subgraphs_of(primitive), &Program::has_effect);
}

bool can_fail(const Graph& graph, const Node& node) {
  return node.primitive.visit([&]<class P>(const P& p) {
    if constexpr (std::same_as<P, Binary>) {
      const ValueId divisor = node.operands[1];
      if (Binary::kRows[p.function].domain != Domain::kDivision || is_floating_point(graph.dtype(divisor)))
        return false;
      return uniform_value(graph.constants[divisor]).value_or(0) == 0;  // One that is not known may be 0.
    } else if constexpr (kIsOneOf<P, Gather, ScatterAdd>) {
      return !p.rules.are_valid;
    } else if constexpr (kRunsItself<P>) {
      const std::vector<Subgraph> bodies = subgraphs_of(p);
      return bodies.empty() || std::ranges::any_of(bodies, &Program::can_fail);
    } else {
      return kIsOneOf<P, Require, RequireIndices, Put, ScatterExtremum, CrossEntropy>;
    }
  });
}

}  // namespace lamina::internal
