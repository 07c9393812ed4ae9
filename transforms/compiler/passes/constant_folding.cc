#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

namespace lamina::internal {
namespace {

/// Plans are kept for long, so what they hold must be small.
constexpr int64_t kLargestConstant = 1024;

std::optional<ValueId> fold(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  const bool known = std::ranges::all_of(node.operands, [&](ValueId value) { return graph.is_constant(value); });
  if (!known || node.results.size() != 1 || is_observable(graph, node) || !subgraphs_of(node.primitive).empty())
    return std::nullopt;

  // An elementwise result is as broadcast as its operands are.
  TensorList operands;
  for (const ValueId value : node.operands) {
    operands.push_back(is_elementwise(node) ? stored_part(graph.constants[value]) : graph.constants[value]);
  }
  const Shape& shape = graph.shape(node.results[0]);
  const auto is_large = [](const Tensor& x) { return x.numel() > kLargestConstant; };
  if (is_view(node)) {
    // A reshape copies unless it only adds or drops dims of size 1, or all elements are one.
    const auto long_dims = [](const Shape& s) {
      return std::ranges::count_if(s, [](int64_t size) { return size > 1; });
    };
    const bool may_copy = node.primitive.is_one_of<Reshape>() && !uniform_value(operands[0]) &&
                          std::ssize(parallel_axes(graph, node)) != long_dims(shape);
    if (may_copy && is_large(operands[0])) return std::nullopt;
  } else if (numel_of(result_types(node.primitive, operands)[0].shape) > kLargestConstant ||
             std::ranges::any_of(operands, is_large)) {
    return std::nullopt;
  }
  TensorList result = run_kernel(node.primitive, operands);
  return rewriter.constant(result[0].shape() == shape ? result[0] : run_kernel(Expand{shape}, result)[0]);
}

}  // namespace

void fold_constants(Graph& graph) { Rewriter::run(graph, fold); }

}  // namespace lamina::internal
