#include <lamina/transforms/compiler/algebra/cost.h>
#include <lamina/transforms/compiler/axes.h>

namespace lamina::internal {

double cost_of_product(double multiplications, double read, double written) {
  constexpr double kMultiplicationsPerRead = 8;
  constexpr double kCall = 1000;
  return multiplications / kMultiplicationsPerRead + read + 2 * written + kCall;
}

double cost_of(const Graph& graph, const Node& node) {
  if (is_view(node)) return 0;
  double read = 0;
  double written = 0;
  for (const ValueId operand : node.operands) read += static_cast<double>(graph.numel(operand));
  for (const ValueId result : node.results) written += static_cast<double>(graph.numel(result));

  double terms = 0;
  if (const auto* product = node.primitive.get_if<Contract>()) {
    terms = 1;
    for (size_t dim = 0; dim < product->lhs.size(); ++dim) {
      if (!contains(product->result, product->lhs[dim]))
        terms *= static_cast<double>(graph.shape(node.operands[0])[dim]);
    }
    // A Gram matrix is symmetric, so half of it is computed.
    if (node.operands[0] == node.operands[1] && product->lhs != product->rhs) terms /= 2;
  } else if (node.primitive.is_one_of<Convolution>()) {
    // Only a weight's gradient is ever costed. It sums over the output's images and pixels.
    const Shape& output = graph.shape(node.operands[1]);
    terms = static_cast<double>(numel_of(output)) / static_cast<double>(output[0] * output[2]);
  } else if (node.primitive.is_one_of<Gather>()) {
    // It moves elements one at a time.
    written *= 4;
  }
  const double width = !node.results.empty() && graph.dtype(node.results[0]) == kFloat64 ? 2 : 1;
  return cost_of_product(width * terms * written, width * read, width * written);
}

}  // namespace lamina::internal
