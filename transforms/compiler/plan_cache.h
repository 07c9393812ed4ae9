#pragma once

#include <lamina/transforms/compiler/plan.h>

#include <memory>

namespace lamina::internal {

/// The one program for all graphs like this, which keeps its plan and its transforms. Programs are shared by the whole
/// process, and the least recently used are dropped.
Subgraph shared_program(Graph graph, Tuning tuning);

struct PlanCacheStats {
  size_t plans = 0;
  size_t nodes = 0;
  size_t misses = 0;
};

PlanCacheStats plan_cache_stats();

inline constexpr size_t kMostCachedPlans = 512;
inline constexpr size_t kMostCachedNodes = 100'000;

}  // namespace lamina::internal
