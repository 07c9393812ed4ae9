#include <lamina/autograd/zero_policy.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/graph/schedule.h>

namespace lamina::internal {

Schedule::Schedule(Graph graph) : graph_(std::move(graph)), uses_(graph_.types.size()) {
  for (const ValueId output : graph_.outputs) ++uses_[output];
  for (const Node& node : graph_.nodes) {
    for (const ValueId operand : node.operands) ++uses_[operand];
  }
}

Tensors Schedule::replay(std::span<const Tensor> inputs) const { return run(inputs, dispatch); }

Tensors Schedule::compute(std::span<const Tensor> inputs) const { return run(inputs, run_kernel); }

Tensors Schedule::run(std::span<const Tensor> inputs, TensorList (*apply)(Primitive, std::span<Tensor>)) const {
  std::vector<int> uses_left = uses_;
  Tensors values(uses_.size());
  const auto use = [&](ValueId id) {
    if (graph_.is_constant(id)) return graph_.constants[id];
    return --uses_left[id] == 0 ? std::move(values[id]) : values[id];
  };

  for (size_t i = 0; i < graph_.inputs.size(); ++i) values[graph_.inputs[i]] = inputs[i];
  const auto unnamed = Call::pause();
  for (const Node& node : graph_.nodes) {
    const Call call(node.call);
    const ScopedValue policy(zeros_are_strong, zeros_are_strong || node.zeros_are_strong);
    TensorList operands;
    for (const ValueId operand : node.operands) operands.push_back(use(operand));
    TensorList results = apply(node.primitive, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      if (uses_left[node.results[i]] > 0) values[node.results[i]] = std::move(results[i]);
    }
  }
  Tensors outputs;
  for (const ValueId output : graph_.outputs) outputs.push_back(use(output));
  return outputs;
}

}  // namespace lamina::internal
