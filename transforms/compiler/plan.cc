#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/plan.h>
#include <lamina/transforms/compiler/tuning.h>

#include <lamina/tensor/core/error.h>
#include <lamina/transforms/compiler/axes.h>
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

namespace lamina::internal {
namespace {

Graph run_passes(Graph graph, Tuning tuning, bool may_assume) {
  tidy(graph);
  optimize_across_bodies(graph, tuning);
  expose_factors_of_branches(graph, tuning);
  stack_repeated_products(graph);
  stream_summed_gradients(graph, tuning);
  split_concatenations(graph, tuning);
  reorder_contractions(graph, tuning);
  if (tuning.code == Code::kNone) {
    spell_out_small_norms(graph, tuning);
  } else {
    touch_only_chosen_elements(graph, tuning, may_assume);
  }
  tidy(graph);
  remove_detaches(graph);
  widen_factors_in_blocks(graph, tuning);
  stream_large_gradients(graph, tuning);
  make_machine_code(graph, tuning);
  fuse_small_examples(graph, tuning, may_assume);
  fuse_elementwise(graph, tuning);
  fuse_scalars(graph, tuning);
  plan_memory(graph);
  run_examples_in_chunks(graph, tuning);
  return graph;
}

/// A graph that only calls a program, which is optimised by itself.
class AsItIs final : public Executable {
 public:
  explicit AsItIs(Graph graph) : program_(std::move(graph)) {}

  const Graph& graph() const override { return program_.graph(); }
  Tensors run(Tensors inputs) const override { return program_.compute(std::move(inputs)); }

 private:
  Program program_;
};

/// A graph, optimised.
///
/// Fusion takes 0 x for 0, which holds only for finite numbers, and a derivative can count on there being no ties. The
/// optimised graph checks that as it runs, and if it finds otherwise the recorded one is run instead.
class Plan final : public Executable {
 public:
  Plan(Graph recorded, Tuning tuning, bool may_assume) : optimized_(run_passes(recorded, tuning, may_assume)) {
    if (makes_assumptions(optimized_.graph()))
      recorded_.emplace(std::move(recorded), tuning.code == Code::kNone ? nullptr : &Optimizer::with(tuning));
  }

  const Graph& graph() const override { return optimized_.graph(); }

  Tensors run(Tensors inputs) const override {
    if (!recorded_) return optimized_.compute(std::move(inputs));
    try {
      return optimized_.compute(inputs);
    } catch (const BrokenAssumption&) {
      return without_assumptions(std::move(inputs));
    } catch (const Error&) {
      // It may come from a wrong value, whose assumption had not been checked yet.
      if (recorded_->compiler() == nullptr) throw;
      return without_assumptions(std::move(inputs));
    }
  }

 private:
  Tensors without_assumptions(Tensors inputs) const {
    return recorded_->compiler() == nullptr ? recorded_->compute(std::move(inputs))
                                            : recorded_->run(std::move(inputs), Scope::kPart);
  }

  Program optimized_;
  std::optional<Program> recorded_;
};

/// The plan for a program that takes or gives complex tensors, which the plan sees as pairs.
class OnPairs final : public Executable {
 public:
  OnPairs(std::unique_ptr<const Executable> plan, ResultTypes outputs)
      : plan_(std::move(plan)), outputs_(std::move(outputs)) {}

  const Graph& graph() const override { return plan_->graph(); }

  Tensors run(Tensors inputs) const override {
    for (Tensor& x : inputs) {
      if (x.defined() && is_complex(x.dtype())) x = pairs_in(x);
    }
    Tensors results = plan_->run(std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_complex(outputs_[i].dtype)) results[i] = run_kernel(Pairs{.to_complex = true}, {&results[i], 1})[0];
    }
    return results;
  }

 private:
  std::unique_ptr<const Executable> plan_;
  ResultTypes outputs_;
};

}  // namespace

const Optimizer& Optimizer::with(Tuning tuning) {
  static constexpr auto kAll = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{Optimizer({kIndex % 2 == 1, static_cast<Code>(kIndex / 2)})...};
  }(std::make_index_sequence<2 * (static_cast<size_t>(Code::kBaseline) + 1)>());
  return kAll[2 * static_cast<size_t>(tuning.code) + (tuning.ignores_cost ? 1 : 0)];
}

// Under `compile`, a jitted function keeps its machine code, unless it has large values that the caller may spare it.
bool Optimizer::inlines(const Program& callee) const {
  constexpr int64_t kLargeBytes = 1 << 20;
  const auto* own = static_cast<const Optimizer*>(callee.compiler());
  if (tuning_.code != Code::kNone || own == nullptr || own->tuning_.code == Code::kNone) return true;
  const Graph& graph = callee.graph();
  const auto is_loop = [](const Node& node) { return node.primitive.is_one_of<Scan, While>(); };
  return std::ranges::none_of(graph.nodes, is_loop) &&
         std::ranges::any_of(graph.outputs, [&](ValueId output) { return graph.bytes(output) > kLargeBytes; });
}

std::unique_ptr<const Executable> Optimizer::optimize(const Program& program, Scope scope) const {
  const auto is_call = [](const Node& node) { return node.primitive.is_one_of<Jit>(); };
  const std::vector<Node>& nodes = program.graph().nodes;
  const bool is_one_call =
      std::ranges::count_if(nodes, is_call) == 1 && std::ranges::count_if(nodes, is_view) + 1 == std::ssize(nodes);
  if (is_one_call) return std::make_unique<AsItIs>(program.graph());
  // A second run would repeat effects, and the work around a part could show the sign of a zero that it gave.
  auto plan =
      std::make_unique<Plan>(lower(program), tuning_, /*may_assume=*/scope == Scope::kWhole && !program.has_effect());
  if (std::ranges::none_of(concatenated(program.input_types(), program.output_types()), is_complex, &TensorType::dtype))
    return plan;
  return std::make_unique<OnPairs>(std::move(plan), program.output_types());
}

}  // namespace lamina::internal
