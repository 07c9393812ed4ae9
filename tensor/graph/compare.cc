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

bool is_same_node(const Node& a, const Node& b) {
  const auto same_bodies = [&] {
    return name_or_empty(a.primitive) == name_or_empty(b.primitive) &&
           std::ranges::equal(subgraphs_of(a.primitive), subgraphs_of(b.primitive), is_same_body);
  };
  return std::ranges::equal(a.operands, b.operands) && a.zeros_are_strong == b.zeros_are_strong &&
         is_same_primitive(a.primitive, b.primitive, same_bodies);
}

bool is_same_constant(const Tensor& a, const Tensor& b) {
  return a.defined() && b.defined() ? same_elements(a, b) : a.defined() == b.defined();
}

}  // namespace

bool is_same_graph(const Graph& a, const Graph& b) {
  return a.inputs == b.inputs && a.outputs == b.outputs && a.types == b.types &&
         std::ranges::equal(a.constants, b.constants, is_same_constant) &&
         std::ranges::equal(a.nodes, b.nodes, is_same_node);
}

}  // namespace lamina::internal
