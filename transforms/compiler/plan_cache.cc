#include <lamina/tensor/backend/threads.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/plan_cache.h>
#include <lamina/transforms/compiler/tuning.h>

#include <lamina/tensor/core/process_mutex.h>
#include <list>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace lamina::internal {
namespace {

/// All that a plan depends on, the values of its constants included.
std::string plan_key(const Graph& graph, Tuning tuning) {
  std::string key;
  append_bytes(get_num_threads(), key);
  append_bytes(tuning.ignores_cost, key);
  append_list(graph.inputs, key);
  append_list(graph.outputs, key);
  for (const ValueId input : graph.inputs) {
    append_list(graph.shape(input), key);
    append_bytes(graph.dtype(input), key);
    const bool known = graph.is_constant(input);
    append_list(known ? std::span(dense(graph.constants[input]).bytes(), graph.bytes(input)) : std::span<std::byte>(),
                key);
  }
  for (const Node& node : graph.nodes) {
    append_key(node.primitive, key);
    append_list(node.operands, key);
    append_bytes(static_cast<const void*>(node.call), key);
    append_bytes(node.zeros_are_strong, key);
  }
  return key;
}

class PlanCache {
 public:
  Subgraph find(const std::string& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) {
      ++stats_.misses;
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->plan;
  }

  /// Programs can hold users' functions, which must not be destroyed under the mutex.
  void add(std::string key, Subgraph plan, size_t nodes, std::vector<Subgraph>& dropped) {
    std::list<Entry> entry = {{std::move(key), std::move(plan), nodes}};
    if (!index_.emplace(entry.front().key, entry.begin()).second) return;
    entries_.splice(entries_.begin(), entry);
    stats_.nodes += nodes;
    for (; entries_.size() > kMostCachedPlans || stats_.nodes > kMostCachedNodes; entries_.pop_back()) {
      dropped.push_back(entries_.back().plan);
      index_.erase(entries_.back().key);
      stats_.nodes -= entries_.back().nodes;
    }
    stats_.plans = entries_.size();
  }

  PlanCacheStats stats() { return stats_; }

 private:
  struct Entry {
    std::string key;
    Subgraph plan;
    size_t nodes;
  };

  std::list<Entry> entries_;  // The most recently used first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  PlanCacheStats stats_;
};

// Its mutex must be held. It is never destroyed, so that `compile` works while static objects are.
PlanCache& plan_cache() {
  static auto* const instance = new PlanCache;
  return *instance;
}

}  // namespace

Subgraph shared_program(Graph graph, Tuning tuning) {
  std::string key = plan_key(graph, tuning);
  std::unique_lock lock(mutex_of(SharedState::kPlans));
  if (auto plan = plan_cache().find(key)) return plan;
  lock.unlock();
  const size_t nodes = graph.nodes.size();
  auto plan = std::make_shared<const Program>(std::move(graph), &Optimizer::with(tuning));
  std::vector<Subgraph> dropped;
  lock.lock();
  plan_cache().add(std::move(key), plan, nodes, dropped);
  lock.unlock();
  return plan;
}

PlanCacheStats plan_cache_stats() {
  const std::lock_guard lock(mutex_of(SharedState::kPlans));
  return plan_cache().stats();
}

}  // namespace lamina::internal
