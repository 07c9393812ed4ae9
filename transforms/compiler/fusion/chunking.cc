#include <lamina/tensor/backend/parallel.h>
#include <lamina/transforms/compiler/fusion/chunked_step.h>
#include <lamina/transforms/compiler/passes/disjoint_sets.h>
#include <lamina/transforms/compiler/passes/groups.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/tuning.h>

#include <lamina/tensor/backend/threads.h>
#include <lamina/transforms/compiler/axes.h>
#include <functional>
#include <map>
#include <unordered_map>

namespace lamina::internal {
namespace {

/// What a chunk's live values may take, so that they stay in a core's L2 cache.
constexpr int64_t kCacheBytes = 512 << 10;
/// What a node must write on average to repay the cost of calling it.
constexpr int64_t kBytesPerCall = 64 << 10;

int64_t bytes_written(const Graph& graph, const Node& node) {
  int64_t bytes = 0;
  for (const ValueId result : node.results) bytes += is_view(node) ? 0 : graph.bytes(result);
  return bytes;
}

/// For each node, its axis along the dim that runs through the most work, if it has just one.
std::vector<std::optional<Axis>> example_axes(const Graph& graph) {
  std::vector<int> first_dim = {0};
  for (const TensorType& type : graph.types) first_dim.push_back(first_dim.back() + rank_of(type.shape));
  DisjointSets dims(first_dim.back());
  const auto set_of = [&](const Node& node, const Axis& axis) {
    return dims.find(first_dim[node.results[0]] + axis.results[0]);
  };

  std::vector<std::vector<Axis>> axes;
  for (const Node& node : graph.nodes) {
    for (const Axis& axis : axes.emplace_back(parallel_axes(graph, node))) {
      for (size_t i = 0; i < node.results.size(); ++i)
        dims.unite(first_dim[node.results[i]] + axis.results[i], set_of(node, axis));
      for (size_t i = 0; i < node.operands.size(); ++i) {
        if (axis.operands[i] != Axis::kShared)
          dims.unite(first_dim[node.operands[i]] + axis.operands[i], set_of(node, axis));
      }
    }
  }
  std::map<int, int64_t> work;
  const auto for_each_sole_axis = [&](const auto& visit) {
    for (size_t index = 0; index < axes.size(); ++index) {
      const auto set = [&](const Axis& axis) { return set_of(graph.nodes[index], axis); };
      for (const Axis& axis : axes[index]) {
        if (std::ranges::count(axes[index], set(axis), set) == 1) visit(index, axis, set(axis));
      }
    }
  };
  for_each_sole_axis(
      [&](size_t index, const Axis& /*axis*/, int set) { work[set] += bytes_written(graph, graph.nodes[index]); });
  const auto most = std::ranges::max_element(work, {}, [](const auto& entry) { return entry.second; });
  std::vector<std::optional<Axis>> chosen(axes.size());
  for_each_sole_axis([&](size_t index, const Axis& axis, int set) {
    if (set == most->first) chosen[index] = axis;
  });
  return chosen;
}

/// A size of at most `wanted` for the chunks of a thread's `share`. All chunks are equally long, so a remainder is paid
/// for in full. To avoid that, chunks may shrink to half the size.
int64_t even_chunk_size(int64_t share, int64_t wanted) {
  constexpr double kWasteAllowed = 0.04;
  const int64_t fewest = backend::ceil_div(share, wanted);
  for (int64_t chunks = fewest; chunks <= 2 * fewest; ++chunks) {
    const int64_t size = backend::ceil_div(share, chunks);
    if (static_cast<double>(chunks * size - share) <= kWasteAllowed * static_cast<double>(share)) return size;
  }
  return backend::ceil_div(share, fewest);
}

class Chunking {
 public:
  Chunking(Graph& graph, Tuning tuning)
      : graph_(graph), tuning_(tuning), producers_(producers_of(graph)), axes_(example_axes(graph)) {}

  void run() {
    std::vector<bool> members(axes_.size());
    // Light work at the end of a chain is done for all examples at once.
    std::vector<bool> feeds_member(members.size());
    for (size_t i = members.size(); i-- > 0;) {
      members[i] = axes_[i] && (tuning_.ignores_cost || suits_chunks(i, feeds_member[i]));
      for (const ValueId operand : graph_.nodes[i].operands) {
        if (members[i] && producers_[operand] != kNoNode) feeds_member[producers_[operand]] = true;
      }
    }
    merge_groups(graph_, members, std::bind_front(&Chunking::joins, this), std::bind_front(&Chunking::merge, this));
  }

 private:
  /// A large weight is better read once for all examples, and a result that dwarfs its operands written once.
  bool suits_chunks(size_t index, bool feeds_member) const {
    constexpr int64_t kLightBytes = 2048;
    const Node& node = graph_.nodes[index];
    int64_t shared = 0;
    int64_t own = 0;
    for (size_t i = 0; i < node.operands.size(); ++i)
      (axes_[index]->operands[i] == Axis::kShared ? shared : own) += graph_.bytes(node.operands[i]);
    const int64_t examples = axes_[index]->size;
    const int64_t written = bytes_written(graph_, node);
    if (is_view(node)) return feeds_member;
    if (shared > kCacheBytes) return false;
    return feeds_member || (own > kLightBytes * examples && written <= 4 * own);
  }

  int example_dim(ValueId value) const {
    const ValueIds& results = graph_.nodes[producers_[value]].results;
    return axes_[producers_[value]]->results[std::ranges::find(results, value) - results.begin()];
  }

  bool joins(int node, int operand) const {
    return axes_[node]->operands[operand] == example_dim(graph_.nodes[node].operands[operand]);
  }

  /// The most bytes that the group's values take at once, for all examples.
  int64_t peak_bytes(const Group& group) const {
    std::unordered_map<ValueId, ValueId> owners;
    std::unordered_map<ValueId, int> last_use;
    for (const int index : group.nodes) {
      const Node& node = graph_.nodes[index];
      for (const ValueId operand : node.operands) {
        const auto owner = owners.find(operand);
        if (owner != owners.end()) last_use[owner->second] = index;
      }
      for (const ValueId result : node.results) {
        if (!is_view(node)) last_use[owners[result] = result] = index;
        if (is_view(node) && owners.contains(node.operands[0])) owners[result] = ValueId(owners[node.operands[0]]);
      }
    }
    std::map<int, int64_t> changes;
    for (const auto& [value, last] : last_use) {
      changes[producers_[value]] += graph_.bytes(value);
      changes[last + 1] -= graph_.bytes(value);
    }
    int64_t live = 0;
    int64_t peak = 0;
    for (const auto& [index, change] : changes) peak = std::max(peak, live += change);
    return peak;
  }

  /// Nothing if chunks would not pay: they save traffic to memory, but cost a copy of the outputs and more calls.
  std::optional<int64_t> chunk_size(const Group& group, int64_t examples) const {
    if (tuning_.ignores_cost) return std::min<int64_t>(2, examples - 1);
    int64_t written = 0;
    int64_t copied = 0;
    for (const int index : group.nodes) written += bytes_written(graph_, graph_.nodes[index]);
    for (const ValueId output : group.outputs) copied += graph_.bytes(output);
    const int64_t peak = peak_bytes(group);
    const int64_t threads = get_num_threads();
    if (written < 3 * copied || peak <= 2 * kCacheBytes * threads) return std::nullopt;
    const int64_t wanted = std::max({int64_t{1}, kCacheBytes * examples / peak,
                                     kBytesPerCall * std::ssize(group.nodes) / (written / examples + 1)});
    const int64_t size = even_chunk_size(backend::ceil_div(examples, threads), wanted);
    const int64_t chunks = backend::ceil_div(examples, size);
    const bool is_balanced = chunks % threads == 0 || chunks >= 4 * threads;
    return is_balanced && chunks > threads ? std::optional(size) : std::nullopt;
  }

  /// A product runs fastest if a weight's columns are adjacent, and otherwise would make them so for every chunk.
  Dims best_layout(const Node& node, size_t operand) const {
    const auto* product = node.primitive.get_if<Contract>();
    if (product == nullptr) return {};
    const Dims& labels = operand == 0 ? product->lhs : product->rhs;
    const int last = position_of(labels, product->result.back());
    if (last == Axis::kShared) return {};
    Dims order = {last};
    for (int dim = static_cast<int>(labels.size()) - 1; dim >= 0; --dim) {
      if (dim != last) order.push_back(dim);
    }
    return order;
  }

  std::optional<Node> merge(const Group& group) const {
    if (group.nodes.size() == 1) return std::nullopt;
    Axis examples{axes_[group.nodes[0]]->size, {}, {}};
    const std::optional<int64_t> size = chunk_size(group, examples.size);
    if (!size) return std::nullopt;

    Graph body;
    ValueIds operands;
    std::vector<Dims> layouts;
    std::map<std::tuple<ValueId, int, int>, ValueId> inputs;
    std::unordered_map<ValueId, ValueId> inner;
    const auto add_value = [&](ValueId value, int dim) {
      const Shape& shape = graph_.shape(value);
      return body.add_value({dim == Axis::kShared ? shape : with_size(shape, dim, *size), graph_.dtype(value)});
    };
    const auto input_for = [&](ValueId value, int dim, const Dims& layout) {
      const auto [entry, is_new] = inputs.try_emplace({value, dim, layout.empty() ? -1 : layout[0]});
      if (!is_new) return entry->second;
      operands.push_back(value);
      examples.operands.push_back(dim);
      layouts.push_back(layout);
      return entry->second = body.inputs.emplace_back(add_value(value, dim));
    };
    for (const int index : group.nodes) {
      const Node& node = graph_.nodes[index];
      const Axis& axis = axes_[index].value();
      Node copy{resized(node, axis, *size), {}, {}, node.call};
      for (size_t i = 0; i < node.operands.size(); ++i) {
        if (const auto found = inner.find(node.operands[i]); found != inner.end()) {
          copy.operands.push_back(found->second);
          continue;
        }
        const int dim = axis.operands[i];
        const Dims layout = dim == Axis::kShared ? best_layout(node, i) : Dims();
        copy.operands.push_back(input_for(node.operands[i], dim, layout));
      }
      for (size_t i = 0; i < node.results.size(); ++i)
        copy.results.push_back(inner[node.results[i]] = add_value(node.results[i], axis.results[i]));
      body.nodes.push_back(std::move(copy));
    }
    for (const ValueId output : group.outputs) {
      body.outputs.push_back(inner[output]);
      examples.results.push_back(example_dim(output));
    }
    remove_dead_nodes(body);
    const RunStep step{std::make_shared<ChunkedStep>(std::move(body), std::move(examples), *size, std::move(layouts))};
    return Node{Primitive(step), std::move(operands), group.outputs, "compile"};
  }

  Graph& graph_;
  Tuning tuning_;
  std::vector<int> producers_;
  std::vector<std::optional<Axis>> axes_;
};

}  // namespace

void run_examples_in_chunks(Graph& graph, Tuning tuning) { Chunking(graph, tuning).run(); }

}  // namespace lamina::internal
