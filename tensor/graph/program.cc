#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/process_mutex.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>

#include <absl/functional/function_ref.h>
#include <algorithm>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal {

std::shared_ptr<const void> Memo::find(const std::string& key,
                                       absl::FunctionRef<std::shared_ptr<const void>()> make) const {
  constexpr size_t kMostEntries = 256;
  std::list<Entry> unneeded;  // Destroyed once the lock is gone.
  const auto look_up = [&]() -> std::shared_ptr<const void> {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  };
  std::unique_lock lock(mutex_of(SharedState::kPlans));
  if (auto value = look_up()) return value;
  // Making one holds no lock, so two threads may both do it. The first to finish wins.
  lock.unlock();
  unneeded.emplace_back(key, make());
  lock.lock();
  if (auto value = look_up()) return value;
  entries_.splice(entries_.begin(), unneeded);
  if (entries_.size() > kMostEntries) unneeded.splice(unneeded.begin(), entries_, std::prev(entries_.end()));
  return entries_.front().second;
}

Program::Program(Graph graph, const Compiler* compiler)
    : graph_(std::move(graph)), compiler_(compiler), uses_(use_counts(graph_)) {
  for (const Node& node : graph_.nodes) {
    can_fail_ = can_fail_ || internal::can_fail(graph_, node);
    has_effect_ = has_effect_ || internal::has_effect(node.primitive);
  }
}

TensorList apply_node(const Node& node, std::span<Tensor> operands) {
  const auto unnamed = Call::pause();
  const Call call(node.call);
  const ZeroPolicy policy(Interpreter::zeros_are_strong() || node.zeros_are_strong);
  const ScopedValue blamed(differentiated_operation,
                           node.differentiated != nullptr ? node.differentiated : differentiated_operation);
  return dispatch(node.primitive, operands);
}

Tensors Program::interpret(Tensors inputs, absl::FunctionRef<TensorList(const Node&, std::span<Tensor>)> apply) const {
  std::vector<int> uses_left = uses_;
  Tensors values(uses_.size());
  const auto use = [&](ValueId id) {
    if (graph_.is_constant(id)) return graph_.constants[id];
    return --uses_left[id] == 0 ? std::move(values[id]) : values[id];
  };
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    if (uses_left[graph_.inputs[i]] > 0) values[graph_.inputs[i]] = std::move(inputs[i]);
  }
  inputs.clear();
  for (const Node& node : graph_.nodes) {
    SmallVector<Tensor, 8> operands;
    for (const ValueId operand : node.operands) operands.push_back(use(operand));
    TensorList results = apply(node, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      if (uses_left[node.results[i]] > 0) values[node.results[i]] = std::move(results[i]);
    }
  }
  Tensors outputs = std::move(inputs);
  for (const ValueId output : graph_.outputs) outputs.push_back(use(output));
  return outputs;
}

Tensors Program::replay(Tensors inputs) const { return interpret(std::move(inputs), apply_node); }

Tensors Program::compute(Tensors inputs) const {
  const auto unnamed = Call::pause();
  return interpret(std::move(inputs), [](const Node& node, std::span<Tensor> operands) {
    const Call call(node.call);
    const ScopedValue blamed(differentiated_operation, node.differentiated);
    return run_kernel(node.primitive, operands);
  });
}

Tensors Program::run(Tensors inputs, Scope scope) const {
  if (compiler_ == nullptr || AnomalyMode::is_on()) return replay(std::move(inputs));
  return optimized(scope).run(std::move(inputs));
}

const Executable& Program::optimized(Scope scope) const {
  const auto slot = static_cast<size_t>(scope);
  if (const Executable* ready = ready_[slot].load(std::memory_order_acquire)) return *ready;
  std::unique_ptr<const Executable> made = compiler_->optimize(*this, scope);
  const std::lock_guard lock(mutex_of(SharedState::kPlans));
  if (executables_[slot] == nullptr) executables_[slot] = std::move(made);
  ready_[slot].store(executables_[slot].get(), std::memory_order_release);
  return *executables_[slot];
}

}  // namespace lamina::internal
