#pragma once

#include <lamina/tensor/graph/step.h>

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace lamina::internal::codegen {

struct BodyAxis;

/// A dim along which a loop can take a node's work a slice at a time. A result that is `kShared` is the same for each
/// slice, unless the axis `reduces`.
struct LoopAxis : Axis {
  /// Whether the result is the sum, or the extremum, of those of the slices.
  bool reduces = false;
  /// The fraction of a branch's or loop's work that is the same for every slice, and so would be repeated.
  double repeated_fraction = 0;
  /// For each body of one.
  std::shared_ptr<const std::vector<BodyAxis>> bodies{};
};

/// How an axis runs through a body.
struct BodyAxis {
  Dims inputs;
  std::vector<std::optional<LoopAxis>> nodes;
  Dims outputs;
};

/// Those of size above 1.
std::vector<LoopAxis> loop_axes(const Graph& graph, const Node& node);

/// Numbers the dims of a graph's values.
class DimNumbers {
 public:
  static constexpr int kNone = -1;

  /// The numbers start at `first`.
  explicit DimNumbers(const Graph& graph, int first = 0);

  int end() const { return firsts_.back(); }

  /// `kNone` for `kShared`, and for a constant with one value everywhere, which ties none of its uses together.
  int of(ValueId value, int dim) const {
    return dim == Axis::kShared || is_uniform_[value] ? kNone : firsts_[value] + dim;
  }

  /// Those along an axis of `node`.
  Dims along(const Node& node, const Axis& axis) const;

 private:
  std::vector<int> firsts_;
  std::vector<bool> is_uniform_;
};

/// Copies nodes of a graph into another, for a slice of `size` along an axis.
class Slicer {
 public:
  /// A value of the whole graph, and its dim along the axis.
  using Source = std::pair<ValueId, int>;

  Slicer(const Graph& whole, int64_t size) : whole_(whole), size_(size) {}

  void add_input(Source source);
  /// Without an axis, the node is the same for every slice.
  void add_node(const Node& node, const LoopAxis* axis);
  void add_output(Source source) { slice_.outputs.push_back(value_for(source)); }

  Graph take() { return std::move(slice_); }

 private:
  ValueId add_value(Source source);
  ValueId value_for(Source source);
  OwnedPrimitive with_sliced_bodies(const Node& node, const LoopAxis& axis) const;

  const Graph& whole_;
  int64_t size_;
  Graph slice_;
  std::map<Source, ValueId> values_;
};

}  // namespace lamina::internal::codegen
