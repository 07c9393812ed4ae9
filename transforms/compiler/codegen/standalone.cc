#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/transforms/compiler/codegen/basic_form.h>
#include <lamina/transforms/compiler/codegen/generate.h>
#include <lamina/transforms/compiler/codegen/standalone.h>
#include <lamina/transforms/compiler/passes/passes.h>

#include <utility>

namespace lamina::internal::codegen {

backend::Routine standalone_routine(const Program& program, const backend::Processor& processor) {
  const auto refuse = [](const std::string& name) {
    fail(Cause::kFailedPrecondition, name, " needs lamina's own kernels, so the function cannot stand alone.");
  };
  Graph graph = lower(program);
  tidy(graph);
  optimize_across_bodies(graph, {});
  touch_only_chosen_elements(graph, {}, /*may_assume=*/false);
  if (const std::optional<std::string> obstacle = obstacle_in(graph)) refuse(*obstacle);
  graph = basic_form(std::move(graph));
  if (!is_basic(graph)) refuse("the derivative of linalg::det");
  return generate(graph, {.vector_bytes = processor.vector_bytes, .threads = 1});
}

}  // namespace lamina::internal::codegen
