#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/compare.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/primitives/parameters.h>

#include <algorithm>
#include <string_view>

namespace lamina::internal {
namespace {

std::string_view name_or_empty(Primitive primitive) {
  const char* name = given_name(primitive);
  return name != nullptr ? name : "";
}

bool is_same_body(const Subgraph& a, const Subgraph& b) { return a == b || is_same_graph(a->graph(), b->graph()); }

bool does_the_same(const Node& a, const Node& b) {
  const auto same_bodies = [&] {
    return name_or_empty(a.primitive) == name_or_empty(b.primitive) &&
           std::ranges::equal(subgraphs_of(a.primitive), subgraphs_of(b.primitive), is_same_body);
  };
  return a.zeros_are_strong == b.zeros_are_strong && is_same_primitive(a.primitive, b.primitive, same_bodies);
}

}  // namespace

bool is_same_graph(const Graph& a, const Graph& b) {
  constexpr ValueId kUnmatched = -1;
  std::vector<ValueId> matches(a.types.size(), kUnmatched);
  const auto match = [&](ValueId x, ValueId y) {
    matches[x] = y;
    return a.types[x] == b.types[y];
  };
  const auto is_same_value = [&](ValueId x, ValueId y) {
    if (matches[x] == y) return true;
    return a.is_constant(x) && b.is_constant(y) && same_elements(a.constants[x], b.constants[y]) && match(x, y);
  };
  const auto is_same_node = [&](const Node& x, const Node& y) {
    return std::ranges::equal(x.operands, y.operands, is_same_value) && does_the_same(x, y) &&
           std::ranges::equal(x.results, y.results, match);
  };
  return std::ranges::equal(a.inputs, b.inputs, match) && std::ranges::equal(a.nodes, b.nodes, is_same_node) &&
         std::ranges::equal(a.outputs, b.outputs, is_same_value);
}

}  // namespace lamina::internal
