// The algebra multiplies float32 factors in float64. A large factor is widened a block at a time, in the cache.
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/fusion/chunked_step.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>

namespace lamina::internal {
namespace {

/// A product of a float32 tensor with itself, in float64. Dim 0 of the operand and of the result has the examples.
class WideGram final : public Step {
 public:
  /// `summed` is a dim that both sides sum over.
  WideGram(Contract product, int summed) : product_(std::move(product)), summed_(summed) {}

  const char* name() const override { return "GramInFloat64"; }

  TensorList evaluate(std::span<Tensor> operands) const override {
    const Tensor& x = operands[0];
    const std::array types = {shape_only(x.shape(), kFloat64), shape_only(x.shape(), kFloat64)};
    Tensor result = uninitialized(result_types(product_, types)[0].shape, kFloat64);
    const int64_t each = x.numel() / x.size(0);
    const int64_t together = std::max<int64_t>(kBlockElements / each, 1);
    backend::parallel_for(backend::ceil_div(x.size(0), together), together * each, [&](int64_t begin, int64_t end) {
      const PrivateBlocks warm_memory;
      for (int64_t first = begin * together; first < std::min(end * together, x.size(0)); first += together) {
        const int64_t count = std::min(together, x.size(0) - first);
        backend::copy_into(slice_of(result, 0, first, count), sum_of_blocks(slice_of(x, 0, first, count)));
      }
    });
    return result;
  }

 private:
  static constexpr int64_t kBlockElements = 48 << 10;

  Tensor sum_of_blocks(const Tensor& x) const {
    // With fewer terms than this, adding up the blocks' products would cost much beside making them.
    constexpr int64_t kFewestTerms = 256;
    const int64_t size = x.size(summed_);
    const int64_t step = std::max(kBlockElements / (x.numel() / size), kFewestTerms);
    Tensor total;
    for (int64_t first = 0; first < size; first += step) {
      std::array block = {slice_of(x, summed_, first, std::min(step, size - first))};
      const Tensor wide = run_kernel(Cast{kFloat64}, block)[0];
      std::array factors = {wide, wide};
      std::array terms = {std::move(run_kernel(product_, factors)[0]), std::move(total)};
      total = first == 0 ? std::move(terms[0]) : std::move(run_kernel(Binary{Binary::kAdd}, terms)[0]);
    }
    return total;
  }

  Contract product_;
  int summed_;
};

/// The float32 value of which `wide` is a cast, with the shape of `wide`.
std::optional<ValueId> before_widening(Rewriter& rewriter, ValueId wide) {
  const Node* node = rewriter.producer(wide);
  if (node == nullptr) return std::nullopt;
  if (node->primitive.is_one_of<Cast>())
    return rewriter.graph().dtype(node->operands[0]) == kFloat32 ? std::optional(node->operands[0]) : std::nullopt;
  const std::optional<ValueId> narrow =
      node->primitive.is_one_of<Reshape, Permute>() ? before_widening(rewriter, node->operands[0]) : std::nullopt;
  return narrow ? std::optional(rewriter.add(node->primitive, *narrow)) : std::nullopt;
}

}  // namespace

void widen_factors_in_blocks(Graph& graph, Tuning tuning) {
  constexpr int64_t kLeastBytes = 4 << 20;
  const auto is_large_gram = [&](const Node& node) {
    const auto* p = node.primitive.get_if<Contract>();
    return p != nullptr && node.operands[0] == node.operands[1] && graph.dtype(node.results[0]) == kFloat64 &&
           graph.bytes(node.operands[0]) >= (tuning.ignores_cost ? 1 : kLeastBytes) && !p->result.empty() &&
           !p->lhs.empty() && p->lhs[0] == p->result[0] && p->rhs[0] == p->result[0] && !p->ignores_non_finite;
  };
  if (std::ranges::none_of(graph.nodes, is_large_gram)) return;
  Rewriter::run(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (!is_large_gram(node)) return std::nullopt;
    const Contract& p = *node.primitive.get_if<Contract>();
    const Shape& shape = graph.shape(node.operands[0]);
    const auto terms_along = [&](int dim) {
      return p.lhs[dim] == p.rhs[dim] && !contains(p.result, p.lhs[dim]) ? shape[dim] : 0;
    };
    const int summed = std::ranges::max(dim_range(0, rank_of(shape)), {}, terms_along);
    const std::optional<ValueId> narrow = before_widening(rewriter, node.operands[0]);
    if (!narrow || terms_along(summed) == 0) return std::nullopt;
    return rewriter.add(RunStep{std::make_shared<WideGram>(p, summed)}, *narrow, graph.types[node.results[0]]);
  });
  remove_dead_nodes(graph);
}

}  // namespace lamina::internal
