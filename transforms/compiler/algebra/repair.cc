#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/compiler/algebra/bounds.h>
#include <lamina/transforms/compiler/algebra/repair.h>

namespace lamina::internal {
namespace {

bool all_hold(const Tensor& flags) { return backend::first_zero(flags) == flags.numel(); }

Tensor copy_of(const Tensor& x) {
  Tensor copy = uninitialized(x.shape(), x.dtype());
  backend::copy_into(copy, x);
  return copy;
}

/// A graph with the inputs of `recorded`, which gives its sum from the factors, and whether that is within its bound.
Graph from_factors(Graph recorded) {
  const std::vector<int> producers = producers_of(recorded);
  const auto is_open = [&](ValueId value) { return value < std::ssize(producers) && producers[value] != kNoNode; };
  Graph graph;
  Rewriter::run(recorded, [&](Rewriter& rewriter, const Node& node) -> std::optional<ValueId> {
    if (node.results[0] != recorded.outputs[0]) return std::nullopt;
    const BoundedSum sum = bounded_sum(rewriter, node, is_open, /*examples_are_checked=*/true).value();
    graph = extract(rewriter, ValueIds(recorded.inputs.begin(), recorded.inputs.end()), {sum.value, sum.is_accurate});
    return sum.value;
  });
  return graph;
}

std::string description_of(const Graph& recorded) {
  int64_t largest = 0;
  for (const Node& node : recorded.nodes) largest = std::max(largest, recorded.bytes(node.results[0]));
  return absl::StrCat("FromFactors{checked, since that is better than making a product of ", largest / 1000, " kB}");
}

}  // namespace

Repair::Repair(Graph recorded, std::optional<Axis> examples)
    : name_(description_of(recorded)), recorded_(std::move(recorded)), examples_(std::move(examples)) {}

TensorList Repair::evaluate(std::span<Tensor> operands) const {
  const std::span<const Tensor> inputs = operands.subspan(2, recorded_.inputs.size());
  if (examples_ && !all_hold(operands.back())) take_apart(operands, inputs, flatten(operands.back()));
  if (all_hold(operands[1])) return std::move(operands[0]);
  // One example that is not finite fails the bound of the whole, but need not spoil the others.
  Tensor wrong = logical_not(operands[1]);
  if (const Tensor spoilt = logical_not(isfinite(operands[0])); wrong.dim() == 0 && any(spoilt).item<bool>()) {
    wrong = spoilt;
  }
  Tensor result = copy_of(operands[0]);
  recompute(recorded_, inputs, wrong, result);
  return result;
}

void Repair::take_apart(std::span<Tensor> operands, std::span<const Tensor> inputs, const Tensor& sound) const {
  const Sliced one = Sliced::of(recorded_, examples_.value(), 1).value();
  Tensors others(inputs.begin(), inputs.end());
  for (const auto& [input, dim] : one.sliced_inputs()) {
    others[input] = masked_fill(others[input], along_dim(logical_not(sound), dim, others[input].dim()), 0);
  }
  Tensors results = Program(from_factors(recorded_)).compute(others);
  const Program alone(one.graph());
  const std::vector<bool> flags = sound.to_vector<bool>();
  for (int64_t example = 0; example < std::ssize(flags); ++example) {
    if (!flags[example]) results[0] += alone.compute(one.inputs_at(inputs, example))[0];
  }
  operands[0] = std::move(results[0]);
  operands[1] = std::move(results[1]);
}

}  // namespace lamina::internal
