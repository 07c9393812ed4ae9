#include <lamina/transforms/compile/passes/passes.h>
#include <lamina/transforms/compile/plan.h>
#include <lamina/transforms/compile/step.h>

namespace lamina::internal {
namespace {

void tidy(Graph& graph) {
  fold_constants(graph);
  simplify(graph);
  remove_dead_code(graph);
}

Graph optimize(Graph graph) {
  tidy(graph);
  stack_repeated_products(graph);
  split_concatenations(graph);
  reorder_contractions(graph);
  spell_out_small_norms(graph);
  tidy(graph);
  remove_detaches(graph);
  fuse_small_examples(graph);
  fuse_elementwise(graph);
  plan_memory(graph);
  run_examples_in_chunks(graph);
  return graph;
}

}  // namespace

Plan::Plan(Graph recorded) : optimized_(optimize(recorded)), recorded_(std::move(recorded)) {}

Tensors Plan::run(std::span<const Tensor> inputs) const {
  try {
    return optimized_.compute(inputs);
  } catch (const BrokenAssumption&) {
    return recorded_.compute(inputs);
  }
}

}  // namespace lamina::internal
