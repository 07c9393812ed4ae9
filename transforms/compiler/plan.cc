#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/plan.h>
#include <lamina/transforms/compiler/tuning.h>

#include <memory>
#include <optional>
#include <utility>

namespace lamina::internal {
namespace {

Graph run_passes(Graph graph, Tuning tuning, bool may_assume) {
  tidy(graph);
  optimize_across_bodies(graph, tuning);
  stack_repeated_products(graph);
  split_concatenations(graph, tuning);
  reorder_contractions(graph, tuning);
  spell_out_small_norms(graph, tuning);
  tidy(graph);
  remove_detaches(graph);
  fuse_small_examples(graph, tuning, may_assume);
  fuse_elementwise(graph, tuning);
  fuse_scalars(graph, tuning);
  plan_memory(graph);
  run_examples_in_chunks(graph, tuning);
  return graph;
}

/// A graph, optimised.
///
/// Fusion takes 0 x for 0, which holds only for finite numbers. The optimised graph checks that as it runs, and if it
/// finds otherwise the recorded one is run instead, so NaN and infinity come out as they would without it.
class Plan final : public Executable {
 public:
  Plan(Graph recorded, Tuning tuning, bool may_assume) : optimized_(run_passes(recorded, tuning, may_assume)) {
    if (makes_assumptions(optimized_.graph())) recorded_.emplace(std::move(recorded));
  }

  const Graph& graph() const override { return optimized_.graph(); }

  Tensors run(Tensors inputs) const override {
    if (!recorded_) return optimized_.compute(std::move(inputs));
    try {
      return optimized_.compute(inputs);
    } catch (const BrokenAssumption&) {
      return recorded_->compute(std::move(inputs));
    }
  }

 private:
  Program optimized_;
  std::optional<Program> recorded_;
};

}  // namespace

const Optimizer& Optimizer::with(Tuning tuning) {
  static constexpr Optimizer kUsual({});
  static constexpr Optimizer kForced({.ignores_cost = true});
  return tuning.ignores_cost ? kForced : kUsual;
}

std::unique_ptr<const Executable> Optimizer::optimize(const Program& program, Scope scope) const {
  // A second run would repeat effects, and the work around a part could show the sign of a zero that it gave.
  return std::make_unique<Plan>(lower(program), tuning_,
                                /*may_assume=*/scope == Scope::kWhole && !program.has_effect());
}

}  // namespace lamina::internal
