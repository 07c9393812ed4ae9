#include <lamina/transforms/compiler/passes/splice.h>

#include <utility>
#include <vector>

namespace lamina::internal {

ValueIds splice(Graph& graph, const Graph& body, const ValueIds& operands) {
  std::vector<ValueId> outer(body.types.size());
  for (size_t i = 0; i < operands.size(); ++i) outer[body.inputs[i]] = operands[i];
  const auto value_for = [&](ValueId value) {
    return body.is_constant(value) ? graph.add_constant(body.constants[value]) : outer[value];
  };
  for (Node node : body.nodes) {
    for (ValueId& operand : node.operands) operand = value_for(operand);
    for (ValueId& result : node.results) result = outer[result] = graph.add_value(body.types[result]);
    graph.nodes.push_back(std::move(node));
  }
  ValueIds outputs;
  for (const ValueId output : body.outputs) outputs.push_back(value_for(output));
  return outputs;
}

}  // namespace lamina::internal
