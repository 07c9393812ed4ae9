#pragma once

#include <lamina/transforms/compile/plan.h>

#include <memory>

namespace lamina::internal {

/// The plan for a recorded graph. Plans are shared by the whole process, and the least recently used are dropped.
std::shared_ptr<const Plan> cached_plan(Graph graph);

struct PlanCacheStats {
  size_t plans = 0;
  size_t nodes = 0;
  size_t misses = 0;
};

PlanCacheStats plan_cache_stats();

inline constexpr size_t kMostCachedPlans = 512;
inline constexpr size_t kMostCachedNodes = 100'000;

}  // namespace lamina::internal
