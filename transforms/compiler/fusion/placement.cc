#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/fusion/unroll.h>
#include <lamina/transforms/compiler/passes/passes.h>

namespace lamina::internal {
namespace {

constexpr int kUnrolled = backend::ScalarProgram::kUnrolled;
constexpr int64_t kMostComponents = 256;

Dims all_unrolled(const Shape& shape) {
  Dims axes;
  axes.resize(shape.size(), kUnrolled);
  return axes;
}

bool fits(const Shape& shape, const Dims& axes, int limit) {
  int64_t components = 1;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (axes[dim] != kUnrolled) continue;
    if (shape[dim] > limit) return false;
    components *= shape[dim];
  }
  return components > 0 && components <= kMostComponents;
}

bool is_reduction(const Node& node) { return node.primitive.is_one_of<Sum, Extremum>(); }

bool has_scalar_form(const Graph& graph, const Node& node) {
  if (is_observable(graph, node)) return false;
  if (const auto* binary = node.primitive.get_if<Binary>()) {
    // The kernel for one exponent looks at its value, to choose a faster method.
    const bool is_power = binary->function == Binary::kPower || binary->function == Binary::kConstantPower;
    return !is_power || graph.is_constant(node.operands[1]) || graph.numel(node.operands[1]) > 1;
  }
  if (const auto* product = node.primitive.get_if<Contract>()) return !product->ignores_non_finite;
  return is_elementwise(node) || is_view(node) || is_reduction(node) || node.primitive.is_one_of<Assemble, Cross>();
}

/// A product of matrices that are long on both sides belongs to the kernels that block it.
bool is_batch_of_small_products(const Placement& placement) {
  const auto followed = [&](int operand) {
    return std::ranges::count_if(placement.operand_axes[operand], [](int axis) { return axis != kUnrolled; });
  };
  return std::max(followed(0), followed(1)) == rank_of(placement.domain);
}

}  // namespace

std::optional<Placement> place(const Graph& graph, const Node& node, int limit) {
  if (!has_scalar_form(graph, node)) return std::nullopt;
  Placement placement{{}, {}, all_unrolled(graph.shape(node.results[0]))};
  for (const ValueId operand : node.operands) placement.operand_axes.push_back(all_unrolled(graph.shape(operand)));
  const auto new_axis = [&](int64_t size) {
    placement.domain.push_back(size);
    return rank_of(placement.domain) - 1;
  };
  if (is_reduction(node)) {
    const Shape& shape = graph.shape(node.operands[0]);
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (shape[dim] > limit) placement.operand_axes[0][dim] = new_axis(shape[dim]);
    }
  }
  int kept = 0;
  for (const Axis& axis : parallel_axes(graph, node)) {
    if (axis.size <= limit) continue;
    ++kept;
    const int number = is_reduction(node) ? placement.operand_axes[0][axis.operands[0]] : new_axis(axis.size);
    placement.result_axes[axis.results[0]] = number;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (axis.operands[i] != Axis::kShared) placement.operand_axes[i][axis.operands[i]] = number;
    }
  }
  placement.is_final = kept < rank_of(placement.domain);

  if (!fits(graph.shape(node.results[0]), placement.result_axes, limit)) return std::nullopt;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!fits(graph.shape(node.operands[i]), placement.operand_axes[i], limit)) return std::nullopt;
  }
  if (node.primitive.is_one_of<Contract>() && (limit == 1 || !is_batch_of_small_products(placement)))
    return std::nullopt;
  return placement;
}

}  // namespace lamina::internal
