#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/real_form.h>

#include <algorithm>
#include <functional>

namespace lamina::internal {

Graph lower(const Program& program) {
  const auto can_be_inlined = [](const Node& node) { return node.primitive.is_one_of<Jit, CustomRule, Composite>(); };
  const StageOptions options{.name = "jit", .is_isolated = true, .is_final = true, .compiler = program.compiler()};
  Graph graph = std::ranges::none_of(program.graph().nodes, can_be_inlined)
                    ? program.graph()
                    : stage(options, program.input_types(), std::bind_front(&Program::replay, &program)).graph;
  return needs_real_form(graph) ? real_form(std::move(graph), options) : graph;
}

}  // namespace lamina::internal
