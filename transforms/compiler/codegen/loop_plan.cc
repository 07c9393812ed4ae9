#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/loop_plan.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <algorithm>
#include <bit>

namespace lamina::internal::codegen {
namespace {

/// What matters about the work on one slice.
struct Profile {
  Profile(const Graph& graph, int64_t limit) { add(graph, limit); }

  void add(const Graph& graph, int64_t limit) {
    for (const Node& node : graph.nodes) {
      for (const Subgraph& body : subgraphs_of(node.primitive)) add(body->graph(), limit);
      if (is_view(node) || is_control_flow(node)) continue;
      for (const ValueId value : node.operands) {
        const DType dtype = graph.dtype(value);
        if (is_floating_point(dtype)) widest_float = std::max<int64_t>(widest_float, element_size(dtype));
      }
      if (node.results.empty() || extent_of(graph, node) <= limit || is_matrix_algebra(node)) continue;
      const ValueId result = node.results[0];
      largest_bytes = std::max(largest_bytes, graph.bytes(result));
      const bool reduces = node.primitive.is_one_of<Contract, Sum, Extremum>();
      for (const int64_t size : graph.shape(result)) longest_dim = std::max(longest_dim, size);
      if (!reduces) continue;
      const int64_t terms = extent_of(graph, node) / graph.numel(result);
      longest_dim = std::max(longest_dim, terms);
      has_long_products = has_long_products || (terms > limit && node.primitive.is_one_of<Contract>());
    }
  }

  int64_t widest_float = 0;
  // The rest are of the nodes that need loops of their own.
  int64_t largest_bytes = 0;
  int64_t longest_dim = 0;
  bool has_long_products = false;
};

/// How many elements of one slice would be loaded or stored a lane at a time.
int64_t scattered_elements(const Task& loop, const Arrays& inputs, const Destinations& destinations) {
  int64_t count = 0;
  const auto add = [&](const Array& x, int dim) {
    if (dim != Axis::kShared && x.is_in_memory() && x.strides[dim] != 0 && x.strides[dim] != 1)
      count += x.numel() / x.shape[dim];
  };
  for (size_t i = 0; i < inputs.size(); ++i) add(inputs[i], loop.inputs[i].second);
  for (size_t i = 0; i < destinations.size(); ++i) {
    if (destinations[i]) add(*destinations[i], loop.outputs[i].source.second);
  }
  return count;
}

}  // namespace

LoopPlan plan_loop(const Context& at, const Task& loop, const Graph& one, const Arrays& inputs,
                   const Destinations& destinations) {
  constexpr double kLeastWorkOfThread = 40'000;
  constexpr int64_t kMostParts = 64;
  constexpr double kWorkToRepayScatter = 6;
  constexpr int64_t kCacheBytes = 512 << 10;
  constexpr int64_t kLongestDoubled = 1000;
  constexpr int64_t kTile = 4;

  const Machine& machine = at.draft->machine;
  const int64_t size = loop.axes[0].size;
  const Profile profile(one, at.limit);
  const double work = work_of(one);
  const int64_t vector = machine.vector_bytes / (profile.widest_float == 4 ? 4 : 8);
  const double affordable = machine.ignores_cost ? kMostParts : work * static_cast<double>(size) / kLeastWorkOfThread;
  const auto threads = static_cast<int64_t>(
      at.is_in_part ? 1 : std::clamp<double>(affordable, 1, std::min<int64_t>(machine.threads, kMostParts)));

  const bool inner_loops_are_better =
      profile.longest_dim >= vector &&
      (size < vector ||
       kWorkToRepayScatter * static_cast<double>(scattered_elements(loop, inputs, destinations)) > work ||
       profile.largest_bytes * vector > kCacheBytes);
  LoopPlan plan;
  if (at.lanes == 1 && !inner_loops_are_better) {
    // Two vectors at once hide each other's latency, unless that leaves threads idle or outgrows a cache.
    const bool doubles = size >= 2 * vector * threads && length_of(one, at.limit) <= kLongestDoubled &&
                         profile.largest_bytes * 2 * vector <= kCacheBytes;
    plan.lanes = static_cast<int>(std::min<int64_t>(doubles ? 2 * vector : vector, std::bit_floor<uint64_t>(size)));
  } else if (profile.has_long_products && std::ranges::none_of(loop.axes, &LoopAxis::reduces) &&
             one.nodes.size() <= 8) {
    plan.tile = std::min(size, kTile);
  }
  // The last two blocks go to one thread if they overlap.
  const int64_t blocks = backend::ceil_div(size, plan.block_size());
  plan.parts = std::clamp<int64_t>(size % plan.block_size() == 0 ? blocks : blocks - 1, 1, threads);
  return plan;
}

}  // namespace lamina::internal::codegen
