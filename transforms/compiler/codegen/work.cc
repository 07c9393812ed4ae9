#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <algorithm>

namespace lamina::internal::codegen {
namespace {

int64_t largest_of(const Graph& graph, std::span<const ValueId> values) {
  int64_t largest = 0;
  for (const ValueId value : values) largest = std::max(largest, graph.numel(value));
  return largest;
}

int64_t products_in(const Graph& graph, const Node& node, const Contract& p) {
  int64_t count = graph.numel(node.results[0]);
  for (size_t dim = 0; dim < p.lhs.size(); ++dim) {
    if (!contains(p.result, p.lhs[dim])) count *= graph.shape(node.operands[0])[dim];
  }
  return count;
}

/// How many additions an elementwise function takes as long as.
double weight_of(const Node& node) {
  constexpr double kOfTranscendental = 12;
  const auto* unary = node.primitive.get_if<Unary>();
  return unary != nullptr && Unary::kRows[unary->function].domain == Domain::kFloats ? kOfTranscendental : 1;
}

}  // namespace

bool is_control_flow(const Node& node) { return node.primitive.is_one_of<Cond, Scan, While>(); }

bool is_matrix_algebra(const Node& node) {
  return node.primitive.is_one_of<Lu, Solve, SolveTriangular, Determinant, Cholesky, Qr>();
}

const Assemble* padding_of(const Node& node) {
  const auto* p = node.primitive.get_if<Assemble>();
  return p != nullptr && p->ranges.size() == 1 && p->ranges[0].step == 1 ? p : nullptr;
}

int64_t extent_of(const Graph& graph, const Node& node) {
  if (is_view(node)) return 0;
  if (const auto* product = node.primitive.get_if<Contract>()) return products_in(graph, node, *product);
  if (node.primitive.is_one_of<Gather>()) return largest_of(graph, node.results);
  if (is_control_flow(node)) {
    int64_t largest = 0;
    for (const Subgraph& body : subgraphs_of(node.primitive)) {
      largest = std::max(largest, largest_of(body->graph(), body->graph().outputs));
      for (const Node& inner : body->graph().nodes) largest = std::max(largest, extent_of(body->graph(), inner));
    }
    return largest;
  }
  const int64_t largest = std::max(largest_of(graph, node.operands), largest_of(graph, node.results));
  return is_matrix_algebra(node) ? largest * graph.shape(node.operands[0]).back() : largest;
}

double work_of(const Graph& graph, const Node& node) {
  if (node.primitive.is_one_of<Put>()) return static_cast<double>(graph.numel(node.operands[1]));
  if (!is_control_flow(node)) return weight_of(node) * static_cast<double>(extent_of(graph, node));
  double step = 1;
  for (const Subgraph& body : subgraphs_of(node.primitive)) step = std::max(step, work_of(body->graph()));
  if (const auto* scan = node.primitive.get_if<Scan>()) return step * static_cast<double>(scan->length);
  return node.primitive.is_one_of<While>() ? step * kUsualSteps : step;
}

double work_of(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes) total += work_of(graph, node);
  return total;
}

int64_t length_of(const Graph& graph, int64_t limit) {
  int64_t total = 0;
  for (const Node& node : graph.nodes) {
    if (!is_control_flow(node)) total += std::min(extent_of(graph, node), limit);
    for (const Subgraph& body : subgraphs_of(node.primitive)) total += length_of(body->graph(), limit);
  }
  return total;
}

}  // namespace lamina::internal::codegen
