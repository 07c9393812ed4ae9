#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>
#include <lamina/transforms/compiler/tuning.h>

#include <cfloat>

namespace lamina::internal {

void spell_out_small_norms(Graph& graph, Tuning tuning) {
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    constexpr int64_t kFewestNorms = 256;
    const auto* norm = node.primitive.get_if<Norm>();
    if (norm == nullptr) return std::nullopt;
    const ValueId x = node.operands[0];
    const auto is_small = [&](int dim) { return graph.shape(x)[dim] <= tuning.small_dim_limit(); };
    const bool pays = graph.numel(node.results[0]) >= kFewestNorms || tuning.ignores_cost;
    if (!pays || graph.numel(x) == 0 || !std::ranges::all_of(norm->dims, is_small)) return std::nullopt;

    const DType dtype = graph.dtype(x);
    const auto unary = [&](Unary::Function function, ValueId a) { return rewriter.add(Unary{function}, a); };
    const auto binary = [&](Binary::Function function, ValueId a, ValueId b) {
      return rewriter.add(Binary{function}, {a, b});
    };
    const auto length_of = [&](ValueId a) {
      return unary(Unary::kSqrt, rewriter.add(Sum{norm->dims, norm->keepdim}, unary(Unary::kSquare, a)));
    };
    if (dtype == kFloat32) return rewriter.cast(length_of(rewriter.cast(x, kFloat64)), dtype);
    ValueId unit = rewriter.add(Extremum{Binary::kMaximum, norm->dims, /*keepdim=*/true}, unary(Unary::kAbs, x));
    unit = binary(Binary::kAtMost, binary(Binary::kAtLeast, unit, rewriter.number(DBL_MIN, dtype)),
                  rewriter.number(DBL_MAX, dtype));
    return binary(Binary::kMul, length_of(binary(Binary::kDiv, x, unit)),
                  rewriter.reshape(unit, graph.shape(node.results[0])));
  });
}

}  // namespace lamina::internal
