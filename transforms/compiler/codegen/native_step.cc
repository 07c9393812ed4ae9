#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/native.h>
#include <lamina/tensor/backend/threads.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/basic_form.h>
#include <lamina/transforms/compiler/codegen/generate.h>
#include <lamina/transforms/compiler/codegen/loop_axes.h>
#include <lamina/transforms/compiler/codegen/work.h>
#include <lamina/transforms/compiler/passes/groups.h>
#include <lamina/transforms/compiler/passes/passes.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace lamina::internal::codegen {
namespace {

/// Part of a graph, as machine code.
class NativeStep final : public Step {
 public:
  NativeStep(Graph graph, Graph basic, Tuning tuning)
      : kernels_(std::move(graph)),
        basic_(std::move(basic)),
        processor_(backend::processor_named(processor_for(tuning.code))),
        machine_{processor_.vector_bytes, get_num_threads(), tuning.ignores_cost},
        code_(backend::load_native(generate(basic_, machine_), processor_)) {}

  const char* name() const override { return "Native"; }
  const Graph* body() const override { return &kernels_.graph(); }

  std::optional<MachineCode> machine_code() const override {
    const Routine routine = generate(basic_, machine_);
    return MachineCode{outline_of(routine), backend::assembly_of(routine, processor_)};
  }

  TensorList evaluate(std::span<Tensor> operands) const override {
    SmallVector<void*, 16> arguments;
    for (Tensor& operand : operands) {
      if (!dense(operand).is_contiguous()) operand = backend::contiguous(operand);
      arguments.push_back(dense(operand).bytes());
    }
    TensorList results;
    for (const ValueId output : basic_.outputs) {
      results.push_back(uninitialized(basic_.shape(output), basic_.dtype(output)));
      arguments.push_back(dense(results.back()).bytes());
    }
    const Tensor workspace = uninitialized({code_->workspace_bytes()}, kUInt8);
    if (code_->run(arguments.data(), dense(workspace).bytes()) == 0) return results;
    // The kernels can say what is wrong, and with which example.
    return to_list(kernels_.compute({operands.begin(), operands.end()}));
  }

 private:
  Program kernels_;
  Graph basic_;
  backend::Processor processor_;
  Machine machine_;
  std::unique_ptr<const backend::NativeCode> code_;
};

/// Whether a product has three dims that are long enough for the kernel's blocks, or makes the per-sample gradients of
/// a large weight, which the kernel streams to memory.
bool is_large_product(const Graph& graph, const Node& node, const Contract& p) {
  constexpr int64_t kShortestSide = 16;
  constexpr int64_t kFewestProducts = 1 << 15;
  constexpr int64_t kFewestStreamed = 1 << 13;
  int64_t rows = 1;
  int64_t columns = 1;
  const Shape& shape = graph.shape(node.results[0]);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (!contains(p.rhs, p.result[dim])) rows *= shape[dim];
    if (!contains(p.lhs, p.result[dim])) columns *= shape[dim];
  }
  if (std::min(rows, columns) < kShortestSide || numel_of(shape) == 0) return false;
  const int64_t terms = extent_of(graph, node) / numel_of(shape);
  if (terms == 1) return rows * columns >= kFewestStreamed && numel_of(shape) >= kShortestSide * rows * columns;
  return terms >= kShortestSide && rows * columns * terms >= kFewestProducts;
}

/// Whether it takes many long rows, for which the kernels make fewer passes than the node's basic form does.
bool has_long_rows(const Graph& graph, const Node& node) {
  constexpr int64_t kShortestRow = 32;
  constexpr int64_t kFewestElements = 1 << 14;
  if (node.operands.empty() || graph.numel(node.operands[0]) < kFewestElements) return false;
  return node.primitive.visit([&]<class P>(const P& p) {
    if constexpr (kIsOneOf<P, Softmax, LogSumExp, CrossEntropy, Standardize, RowSlope>)
      return graph.shape(node.operands[0])[p.dim] >= kShortestRow;
    return std::same_as<P, Norm> && graph.numel(node.operands[0]) >= kShortestRow * graph.numel(node.results[0]);
  });
}

bool has_faster_kernel(const Graph& graph, const Node& node) {
  constexpr int64_t kLargestMatrix = 16;
  constexpr int64_t kLongestSort = 32;
  for (const Subgraph& body : subgraphs_of(node.primitive)) {
    const Graph& inner = body->graph();
    if (std::ranges::any_of(inner.nodes, [&](const Node& x) { return has_faster_kernel(inner, x); })) return true;
  }
  if (const auto* product = node.primitive.get_if<Contract>()) return is_large_product(graph, node, *product);
  if (const auto* sort = node.primitive.get_if<Argsort>())
    return graph.shape(node.results[0])[sort->dim] > kLongestSort;
  if (!is_matrix_algebra(node)) return has_long_rows(graph, node);
  const Shape& shape = graph.shape(node.operands[0]);
  return std::max(shape.back(), shape[shape.size() - 2]) > kLargestMatrix;
}

/// Machine code takes milliseconds to make. It does not repay that for one operation, nor for a few passes over large
/// tensors, which the tile kernels make as fast, unless the values in between are larger still.
bool repays_compiling(const Graph& graph, const Group& group, const ValueIds& operands) {
  constexpr int64_t kLargestSmall = 4096;
  constexpr int64_t kFewestLarge = 12;
  constexpr int64_t kLeastInflation = 8;
  int64_t largest_at_ends = 0;
  for (const ValueId value : concatenated(operands, group.outputs))
    largest_at_ends = std::max(largest_at_ends, graph.numel(value));
  int64_t operations = 0;
  int64_t large = 0;
  double work = 0;
  for (const int index : group.nodes) {
    const Node& node = graph.nodes[index];
    if (is_view(node)) continue;
    if (is_control_flow(node) ||
        (!node.results.empty() && graph.numel(node.results[0]) / kLeastInflation > largest_at_ends))
      return true;
    const int64_t extent = extent_of(graph, node);
    ++operations;
    large += extent > kLargestSmall ? 1 : 0;
    work += static_cast<double>(extent);
  }
  return large >= kFewestLarge || (operations > 1 && work <= static_cast<double>(kLargestSmall * operations));
}

std::optional<Node> as_native_step(const Graph& graph, const Group& group, Tuning tuning) {
  Slicer copier(graph, 1);
  ValueIds operands;
  std::set<ValueId> known;
  for (const int index : group.nodes) {
    const Node& node = graph.nodes[index];
    for (const ValueId operand : node.operands) {
      if (graph.is_constant(operand) || !known.insert(operand).second) continue;
      operands.push_back(operand);
      copier.add_input({operand, Axis::kShared});
    }
    copier.add_node(node, nullptr);
    known.insert(node.results.begin(), node.results.end());
  }
  if (!tuning.ignores_cost && !repays_compiling(graph, group, operands)) return std::nullopt;
  for (const ValueId output : group.outputs) copier.add_output({output, Axis::kShared});
  Graph part = copier.take();
  Graph basic = basic_form(part);
  if (!is_basic(basic)) return std::nullopt;
  const RunStep step{std::make_shared<NativeStep>(std::move(part), std::move(basic), tuning)};
  return Node{Primitive(step), std::move(operands), group.outputs, graph.nodes[group.nodes[0]].call};
}

}  // namespace
}  // namespace lamina::internal::codegen

namespace lamina::internal {

void make_machine_code(Graph& graph, Tuning tuning) {
  if (tuning.code == Code::kNone) return;
  const Flags members = flags_of(graph.nodes, [&](const Node& node) {
    return !codegen::obstacle_in(graph, node) && (tuning.ignores_cost || !codegen::has_faster_kernel(graph, node));
  });
  merge_groups(
      graph, members, [](int /*node*/, int /*operand*/) { return true; },
      [&](const Group& group) { return codegen::as_native_step(graph, group, tuning); });
}

}  // namespace lamina::internal
