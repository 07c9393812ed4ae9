#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/compiler/algebra/slices.h>

#include <map>

namespace lamina::internal {
namespace {

/// Work that writes no more than this is not cut further.
constexpr int64_t kSliceBytes = 256 << 10;

int64_t bytes_computed(const Graph& graph) {
  int64_t bytes = 0;
  for (const Node& node : graph.nodes) bytes += is_view(node) ? 0 : graph.bytes(node.results[0]);
  return bytes;
}

/// How many indices of an axis make up `kSliceBytes`.
int64_t step_along(const Graph& graph, const Axis& axis) {
  return std::clamp<int64_t>(kSliceBytes / (bytes_computed(graph) / axis.size + 1), 1, axis.size);
}

/// The result, with the terms of its sum taken a few at a time.
Tensor sum_in_parts(const Graph& graph, std::span<const Tensor> inputs) {
  std::optional<Axis> best;
  int64_t least = bytes_computed(graph);
  const std::vector<Axis> axes = least > kSliceBytes ? summed_axes(graph) : std::vector<Axis>();
  for (const Axis& axis : axes) {
    const std::optional<Sliced> one = Sliced::of(graph, axis, 1);
    if (!one || 2 * bytes_computed(one->graph()) > least) continue;
    best = axis;
    least = bytes_computed(one->graph());
  }
  if (!best) return Program(graph).compute({inputs.begin(), inputs.end()})[0];
  const bool is_norm = graph.nodes.back().primitive.is_one_of<Norm>();
  Tensor total;
  for (int64_t start = 0, step = step_along(graph, *best); start < best->size; start += step) {
    const Sliced part = Sliced::of(graph, *best, std::min(step, best->size - start)).value();
    const Tensor term = Program(part.graph()).compute(part.inputs_at(inputs, start))[0].to(kFloat64);
    if (!total.defined()) {
      total = term;
    } else {
      // hypot would let an infinity hide a NaN.
      total = is_norm ? where(ne(total + term, total + term), NAN, hypot(total, term)) : total + term;
    }
  }
  return total;
}

struct Cut {
  Axis axis;
  /// Whether each index has its own part of the work. In a Gram matrix, one row needs all of the other operand.
  bool is_clean;
};

/// The axis of the result along which redoing what is `wrong` takes the least work, other than the dim `taken`.
std::optional<Cut> best_cut(const Graph& graph, const Tensor& wrong, int taken) {
  std::optional<Cut> best;
  double least = INFINITY;
  for (const Axis& axis : parallel_axes(graph, graph.nodes.back())) {
    const std::optional<Sliced> one = axis.results[0] != taken ? Sliced::of(graph, axis, 1) : std::nullopt;
    if (!one) continue;
    const Tensor rows = reshape(movedim(wrong, axis.results[0], 0), {axis.size, -1});
    const auto each = static_cast<double>(bytes_computed(one->graph()));
    const double work = sum(any(rows, 1)).item<double>() * each;
    if (work >= least) continue;
    least = work;
    best = {axis, each * static_cast<double>(axis.size) < 1.25 * static_cast<double>(bytes_computed(graph))};
  }
  return best;
}

void recompute_beside(const Graph& graph, std::span<const Tensor> inputs, const Tensor& wrong, const Tensor& result,
                      std::optional<int> taken) {
  // Blocks of a Gram matrix repeat their operands' work so many times, and take that much less memory.
  constexpr int64_t kBlocks = 8;
  const std::optional<Cut> cut = best_cut(graph, wrong, taken.value_or(-1));
  if (!cut) return backend::copy_into(result, sum_in_parts(graph, inputs));
  const Axis& axis = cut->axis;
  const int64_t step = std::max(step_along(graph, axis), cut->is_clean ? 1 : backend::ceil_div(axis.size, kBlocks));
  for (int64_t start = 0; start < axis.size; start += step) {
    const int64_t size = std::min(step, axis.size - start);
    const auto part_of = [&](const Tensor& x) { return narrow(x, axis.results[0], start, size); };
    if (!any(part_of(wrong)).item<bool>()) continue;
    const Sliced part = Sliced::of(graph, axis, size).value();
    const Tensors operands = part.inputs_at(inputs, start);
    if (cut->is_clean || taken) {
      backend::copy_into(part_of(result), Program(part.graph()).compute(operands)[0]);
    } else {
      recompute_beside(part.graph(), operands, part_of(wrong), part_of(result), axis.results[0]);
    }
  }
}

}  // namespace

Graph extract(const Rewriter& rewriter, const ValueIds& inputs, const ValueIds& outputs) {
  const Graph& whole = rewriter.graph();
  Graph graph;
  std::map<ValueId, ValueId> copies;
  for (const ValueId input : inputs) graph.inputs.push_back(copies[input] = graph.add_value(whole.types[input]));
  for (std::vector<ValueId> stack(outputs.begin(), outputs.end()); !stack.empty();) {
    const ValueId value = stack.back();
    if (copies.contains(value)) {
      stack.pop_back();
    } else if (whole.is_constant(value)) {
      copies[value] = graph.add_value(whole.types[value]);
      graph.constants.back() = whole.constants[value];
    } else if (Node node = *rewriter.producer(value);
               std::ranges::all_of(node.operands, [&](ValueId x) { return copies.contains(x); })) {
      for (ValueId& operand : node.operands) operand = copies[operand];
      node.results = copies[value] = graph.add_value(whole.types[value]);
      graph.nodes.push_back(std::move(node));
    } else {
      stack.insert(stack.end(), node.operands.begin(), node.operands.end());
    }
  }
  for (const ValueId output : outputs) graph.outputs.push_back(copies[output]);
  return graph;
}

std::vector<Axis> summed_axes(const Graph& graph) {
  const Node& node = graph.nodes.back();
  std::vector<Axis> axes;
  const Shape& shape = graph.shape(node.operands[0]);
  for (int dim = 0; dim < rank_of(shape); ++dim) {
    if (shape[dim] == 1) continue;
    node.primitive.visit([&]<class P>(const P& p) {
      if constexpr (kIsOneOf<P, Sum, Norm>) {
        if (contains(p.dims, dim)) axes.push_back({shape[dim], {dim}, {}});
      } else if constexpr (std::same_as<P, Contract>) {
        if (!contains(p.result, p.lhs[dim])) axes.push_back({shape[dim], {dim, position_of(p.rhs, p.lhs[dim])}, {}});
      }
    });
  }
  return axes;
}

class Sliced::Builder {
 public:
  Builder(const Graph& whole, int64_t size) : whole_(whole), producers_(producers_of(whole)), size_(size) {}

  /// A copy of `node` for one slice along `axis`, or for everything if that is null.
  std::optional<ValueId> copy_of(const Node& node, const Axis* axis) {
    const bool is_kept = axis != nullptr && !axis->results.empty();
    Node copy{is_kept ? resized(node, *axis, size_) : node.primitive, {}, {}, node.call};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const std::optional<ValueId> operand =
          copy_of(node.operands[i], axis != nullptr ? axis->operands[i] : Axis::kShared);
      if (!operand) return std::nullopt;
      copy.operands.push_back(*operand);
    }
    copy.results = add_value(node.results[0], is_kept ? axis->results[0] : Axis::kShared);
    return sliced.graph_.nodes.emplace_back(std::move(copy)).results[0];
  }

  Sliced sliced;

 private:
  std::optional<ValueId> copy_of(ValueId value, int dim) {
    if (const auto found = copies_.find({value, dim}); found != copies_.end()) return found->second;
    return copies_[{value, dim}] = producers_[value] == kNoNode ? add_input(value, dim) : computed(value, dim);
  }

  std::optional<ValueId> computed(ValueId value, int dim) {
    const Node& node = whole_.nodes[producers_[value]];
    if (dim == Axis::kShared) return copy_of(node, nullptr);
    for (const Axis& axis : parallel_axes(whole_, node)) {
      if (axis.results[0] == dim) return copy_of(node, &axis);
    }
    return std::nullopt;
  }

  ValueId add_input(ValueId value, int dim) {
    sliced.sources_.emplace_back(std::ranges::find(whole_.inputs, value) - whole_.inputs.begin(), dim);
    return sliced.graph_.inputs.emplace_back(add_value(value, dim));
  }

  ValueId add_value(ValueId value, int dim) {
    const Shape& shape = whole_.shape(value);
    return sliced.graph_.add_value({dim == Axis::kShared ? shape : with_size(shape, dim, size_), whole_.dtype(value)});
  }

  const Graph& whole_;
  std::vector<int> producers_;
  int64_t size_;
  std::map<std::pair<ValueId, int>, std::optional<ValueId>> copies_;
};

std::optional<Sliced> Sliced::of(const Graph& graph, const Axis& axis, int64_t size) {
  Builder builder(graph, size);
  const std::optional<ValueId> output = builder.copy_of(graph.nodes.back(), &axis);
  if (!output) return std::nullopt;
  builder.sliced.graph_.outputs = {*output};
  return std::move(builder.sliced);
}

std::vector<std::pair<int, int>> Sliced::sliced_inputs() const {
  std::vector<std::pair<int, int>> sliced = sources_;
  std::erase_if(sliced, [](const auto& source) { return source.second == Axis::kShared; });
  return sliced;
}

Tensors Sliced::inputs_at(std::span<const Tensor> whole, int64_t start) const {
  Tensors inputs;
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto [source, dim] = sources_[i];
    const Tensor& x = whole[source];
    inputs.push_back(dim == Axis::kShared ? x : narrow(x, dim, start, graph_.shape(graph_.inputs[i])[dim]));
  }
  return inputs;
}

void recompute(const Graph& graph, std::span<const Tensor> inputs, const Tensor& wrong, const Tensor& result) {
  recompute_beside(graph, inputs, expand(wrong, result.shape()), result, std::nullopt);
}

}  // namespace lamina::internal
