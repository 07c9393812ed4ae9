#include <lamina/transforms/compiler/algebra/inflation.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

namespace lamina::internal {
namespace {

/// The node applied to each piece of `whole`. `dims` says which dim of each operand is the concatenated one.
ValueIds piece_by_piece(Rewriter& rewriter, const Node& node, const Assemble& whole, const Dims& dims,
                        const Axis* kept) {
  ValueIds results;
  for (size_t piece = 0; piece < whole.ranges.size(); ++piece) {
    const Range& range = whole.ranges[piece];
    ValueIds operands = node.operands;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (dims[i] == Axis::kShared) continue;
      const auto* own = rewriter.made_by<Assemble>(operands[i]);
      const bool same_piece = own != nullptr && own->dim == dims[i] && is_concatenation(*own) &&
                              piece < own->ranges.size() && own->ranges[piece].start == range.start &&
                              own->ranges[piece].length == range.length;
      operands[i] = same_piece ? rewriter.producer(operands[i])->operands[piece]
                               : rewriter.add(Narrow{dims[i], range}, operands[i]);
    }
    results.push_back(rewriter.add(kept != nullptr ? resized(node, *kept, range.length) : node.primitive, operands));
  }
  return results;
}

std::optional<ValueId> split(Rewriter& rewriter, const Node& node, size_t operand, const Assemble& whole) {
  for (const Axis& axis : parallel_axes(rewriter.graph(), node)) {
    if (axis.operands[operand] != whole.dim) continue;
    return rewriter.add(Assemble{axis.results[0], whole.size, whole.ranges},
                        piece_by_piece(rewriter, node, whole, axis.operands, &axis));
  }
  if (!is_summation(node) || whole.size < 2 || rewriter.graph().numel(node.results[0]) == 0) return std::nullopt;
  Dims dims = {whole.dim};
  if (const auto* product = node.primitive.get_if<Contract>()) {
    const int label = (operand == 0 ? product->lhs : product->rhs)[whole.dim];
    dims = {position_of(product->lhs, label), position_of(product->rhs, label)};
  }
  const ValueIds parts = piece_by_piece(rewriter, node, whole, dims, nullptr);
  if (!node.primitive.is_one_of<Norm>()) return rewriter.add_up(parts);
  return rewriter.add(Norm{0, /*keepdim=*/false}, rewriter.stack(parts));
}

}  // namespace

void split_concatenations(Graph& graph, Tuning tuning) {
  std::optional<Inflation> inflation;
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!inflation) inflation.emplace(graph, tuning, std::bind_front(&Rewriter::producer, &rewriter));
    const auto is_inflated = [&](ValueId value) { return inflation->is_inflated(value); };
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto* whole = rewriter.made_by<Assemble>(node.operands[i]);
      if (is_inflated(node.operands[i]) || whole == nullptr || !is_concatenation(*whole) ||
          !is_polynomial_in(graph, node, i))
        continue;
      const ValueIds& pieces = rewriter.producer(node.operands[i])->operands;
      const bool has_empty = std::ranges::any_of(pieces, [&](ValueId piece) { return graph.numel(piece) == 0; });
      if (!has_empty && std::ranges::any_of(pieces, is_inflated)) return split(rewriter, node, i, *whole);
    }
    return std::nullopt;
  });
  remove_dead_nodes(graph);
}

}  // namespace lamina::internal
