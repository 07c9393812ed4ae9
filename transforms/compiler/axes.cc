#include <lamina/tensor/graph/step.h>
#include <lamina/transforms/compiler/axes.h>

#include <optional>

namespace lamina::internal {
namespace {

/// Finds the operands' dims that go with one dim of the results.
class Tracker {
 public:
  using Found = std::optional<Dims>;

  Tracker(const Graph& graph, const Node& node, int dim)
      : graph_(graph), node_(node), shape_(graph.shape(node.results[0])), dim_(dim) {}

  template <class P>
  Found operator()(const P& p) const {
    if constexpr (kIsOneOf<P, Unary, Binary, Where, ProductSum, Cast, IncompleteGamma, Detach, Expand>) {
      return broadcast();
    } else if constexpr (kIsOneOf<P, Narrow, Assemble, Gather, Cross, ArgExtremum, RunningArgExtremum, Argsort,
                                  Recurrence, Softmax, LogSumExp, Standardize, RowSlope, ScatterAdd>) {
      return dim_ != p.dim ? broadcast() : std::nullopt;
    } else if constexpr (kIsOneOf<P, Sum, Extremum, Norm>) {
      return p.keepdim ? same_dim() : kept_dim(p.dims);
    } else if constexpr (kIsOneOf<P, MaxPool, SumPool>) {
      return dim_ == 0 ? same_dim() : std::nullopt;
    } else {
      return std::nullopt;
    }
  }

  Found operator()(const Permute& p) const { return Dims{p.dims[dim_]}; }
  Found operator()(const Contract& p) const {
    return Dims{position_of(p.lhs, p.result[dim_]), position_of(p.rhs, p.result[dim_])};
  }
  Found operator()(const CrossEntropy& p) const { return dim_ < p.dim ? same_dim() : std::nullopt; }
  Found operator()(const Random& /*p*/) const { return dim_ < rank_of(operand(0)) ? same_dim() : std::nullopt; }

  Found operator()(const Convolution& p) const {
    if (dim_ == 0) return same_dim();
    if (dim_ != 1 || p.result == Convolution::kWeight) return std::nullopt;
    return p.result == Convolution::kOutput ? Dims{1, Axis::kShared} : Dims{Axis::kShared, 1};
  }

  Found operator()(const Reshape& /*p*/) const {
    const int64_t outside = numel_of(Shape(shape_.begin(), shape_.begin() + dim_));
    int64_t passed = 1;
    for (int dim = 0; dim < rank_of(operand(0)); passed *= operand(0)[dim++]) {
      if (passed == outside && operand(0)[dim] == shape_[dim_]) return Dims{dim};
    }
    return std::nullopt;
  }

 private:
  const Shape& operand(size_t index) const { return graph_.shape(node_.operands[index]); }

  Found broadcast() const {
    Dims dims;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const int dim = dim_ - rank_of(shape_) + rank_of(operand(i));
      dims.push_back(dim >= 0 && operand(i)[dim] != 1 ? dim : Axis::kShared);
    }
    return dims;
  }

  Found same_dim() const {
    Dims dims;
    dims.resize(node_.operands.size(), dim_);
    return dims;
  }

  Found kept_dim(const Dims& reduced) const {
    Dims kept;
    for (int dim = 0; dim < rank_of(operand(0)); ++dim) {
      if (!contains(reduced, dim)) kept.push_back(dim);
    }
    return Dims{kept[dim_]};
  }

  const Graph& graph_;
  const Node& node_;
  const Shape& shape_;
  int dim_;
};

}  // namespace

std::vector<Axis> parallel_axes(const Graph& graph, const Node& node) {
  if (const Step* step = as_step(node)) return step->axes();
  std::vector<Axis> axes;
  const auto is_empty = [&](ValueId value) { return graph.numel(value) == 0; };
  if (node.results.empty() || std::ranges::any_of(node.results, is_empty) ||
      std::ranges::any_of(node.operands, is_empty))
    return axes;
  const Shape& shape = graph.shape(node.results[0]);
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    std::optional<Dims> operands = shape[dim] > 1 ? node.primitive.visit(Tracker(graph, node, dim)) : std::nullopt;
    if (!operands) continue;
    axes.push_back({shape[dim], std::move(*operands), {}});
    axes.back().results.resize(node.results.size(), dim);
  }
  return axes;
}

OwnedPrimitive resized(const Node& node, const Axis& axis, int64_t size) {
  if (const Step* step = as_step(node)) return Primitive(step->resized(axis, size));
  return node.primitive.visit([&]<class P>(const P& p) -> OwnedPrimitive {
    if constexpr (kIsOneOf<P, Reshape, Expand, ScatterAdd>) {
      P changed = p;
      changed.shape[axis.results[0]] = size;
      return Primitive(changed);
    } else {
      return node.primitive;
    }
  });
}

bool is_elementwise(const Node& node) { return node.primitive.is_one_of<Unary, Binary, Where, ProductSum, Cast>(); }

bool is_view(const Node& node) { return node.primitive.is_one_of<Reshape, Permute, Expand, Narrow, Detach>(); }

bool runs_as_kernel(const Node& node) {
  return node.primitive.visit([]<class P>(const P& /*p*/) { return !kRunsItself<P>; });
}

bool has_graph_bodies(const Node& node) { return node.primitive.is_one_of<Jit, Cond, Scan, While>(); }

Shape unit_shape(size_t rank) {
  Shape shape;
  shape.resize(rank, 1);
  return shape;
}

int unused_label(const Contract& product) {
  int label = 0;
  while (contains(product.lhs, label) || contains(product.rhs, label)) ++label;
  return label;
}

}  // namespace lamina::internal
