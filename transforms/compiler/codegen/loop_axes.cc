#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/loop_axes.h>
#include <lamina/transforms/compiler/codegen/work.h>
#include <lamina/transforms/compiler/passes/disjoint_sets.h>

#include <algorithm>
#include <set>
#include <vector>

namespace lamina::internal::codegen {
namespace {

Dims repeated(int dim, size_t count) {
  Dims dims;
  dims.resize(count, dim);
  return dims;
}

/// The axis of a node whose operands have one rank, and broadcast along `dim`.
LoopAxis along_same_dim(const Graph& graph, const Node& node, int dim, int64_t size) {
  LoopAxis axis{{size, {}, repeated(dim, node.results.size())}};
  for (const ValueId operand : node.operands) {
    const Shape& shape = graph.shape(operand);
    axis.operands.push_back(dim < rank_of(shape) && shape[dim] > 1 ? dim : Axis::kShared);
  }
  return axis;
}

void add_reducing_axes(const Graph& graph, const Node& node, std::vector<LoopAxis>& axes) {
  const auto add = [&](int dim, Dims operands) {
    const int64_t size = graph.shape(node.operands[0])[dim];
    if (size > 1) axes.push_back({{size, std::move(operands), {Axis::kShared}}, /*reduces=*/true});
  };
  if (const auto* p = node.primitive.get_if<Contract>()) {
    for (int dim = 0; dim < std::ssize(p->lhs); ++dim) {
      if (!contains(p->result, p->lhs[dim])) add(dim, {dim, position_of(p->rhs, p->lhs[dim])});
    }
  }
  const auto* sum = node.primitive.get_if<Sum>();
  const auto* extremum = node.primitive.get_if<Extremum>();
  for (const int dim : sum != nullptr ? sum->dims : extremum != nullptr ? extremum->dims : Dims()) add(dim, {dim});
}

/// With `takes_whole_body`, the loop will be around the branch or loop that holds the node.
std::vector<LoopAxis> axes_of_kernel(const Graph& graph, const Node& node, bool takes_whole_body) {
  std::vector<LoopAxis> axes;
  for (Axis& axis : parallel_axes(graph, node)) axes.push_back({std::move(axis)});
  const Shape& shape = graph.shape(node.results.empty() ? node.operands[0] : node.results[0]);
  const auto add_dims = [&](int first, int last, int skipped = -1) {
    for (int dim = first; dim < last; ++dim) {
      if (shape[dim] > 1 && dim != skipped) axes.push_back(along_same_dim(graph, node, dim, shape[dim]));
    }
  };
  if (node.primitive.is_one_of<Require>()) add_dims(0, rank_of(shape));
  if (is_matrix_algebra(node)) add_dims(0, rank_of(graph.shape(node.operands[0])) - 2);
  if (node.primitive.is_one_of<StandIn>()) add_dims(takes_whole_body ? 0 : 1, rank_of(shape));
  if (const auto* gather = node.primitive.get_if<Gather>(); gather != nullptr && shape[gather->dim] > 1)
    axes.push_back({{shape[gather->dim], {Axis::kShared, gather->dim}, {gather->dim}}});
  if (const auto* scatter = node.primitive.get_if<ScatterExtremum>()) add_dims(0, rank_of(shape), scatter->dim);
  if (const auto* put = node.primitive.get_if<Put>()) {
    // A loop would copy a base that could have been written in place.
    constexpr int64_t kMostCopied = 8;
    if (takes_whole_body || numel_of(shape) <= kMostCopied * graph.numel(node.operands[1]))
      add_dims(0, rank_of(shape), put->dim);
  }
  return axes;
}

/// Finds the axes of a branch or loop: the sets of dims that its bodies tie together, and that no node in them mixes.
class BodyAxes {
 public:
  explicit BodyAxes(const Node& node) : node_(node), sets_(0) {
    const std::vector<Subgraph> programs = subgraphs_of(node.primitive);
    int count = 0;
    for (const Subgraph& program : programs)
      count = bodies_.emplace_back(Body{&program->graph(), DimNumbers(program->graph(), count)}).dims.end();
    const auto number = [&](const std::vector<ValueId>& values, std::vector<Dims>& numbers) {
      for (const ValueId value : values) {
        const int rank = rank_of(bodies_[0].graph->shape(value));
        numbers.push_back(dim_range(count, count + rank));
        count += rank;
      }
    };
    number(bodies_[0].graph->inputs, inputs_);
    number(bodies_[0].graph->outputs, outputs_);
    sets_ = DisjointSets(count);
    if (const auto* scan = node.primitive.get_if<Scan>()) {
      carries_ = scan->carries;
      sequences_ = scan->sequences;
    }
    if (const auto* loop = node.primitive.get_if<While>()) carries_ = loop->carries;
  }

  std::vector<LoopAxis> find() {
    for (Body& body : bodies_) tie(body);
    for (int carry = 0; carry < carries_; ++carry) {
      for (size_t dim = 0; dim < inputs_[carry].size(); ++dim) sets_.unite(inputs_[carry][dim], outputs_[carry][dim]);
    }
    for (const Body& body : bodies_) rule_out(body);
    std::vector<LoopAxis> axes;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Shape& shape = bodies_[0].graph->shape(bodies_[0].graph->outputs[i]);
      for (size_t dim = 0; dim < shape.size(); ++dim) {
        const int set = sets_.find(outputs_[i][dim]);
        if (shape[dim] == 1 || !excluded_.insert(set).second) continue;
        if (std::optional<LoopAxis> axis = axis_for(set, shape[dim])) axes.push_back(std::move(*axis));
      }
    }
    return axes;
  }

 private:
  struct Body {
    const Graph* graph;
    DimNumbers dims;
    std::vector<std::vector<LoopAxis>> axes{};
  };

  void tie(Body& body) {
    const Graph& graph = *body.graph;
    for (const Node& node : graph.nodes) {
      body.axes.push_back(is_control_flow(node) ? BodyAxes(node).find()
                                                : axes_of_kernel(graph, node, /*takes_whole_body=*/true));
      for (const LoopAxis& axis : body.axes.back()) {
        const Dims numbers = body.dims.along(node, axis);
        for (const int number : numbers) sets_.unite(number, numbers[0]);
      }
    }
    const auto tie_ends = [&](const std::vector<ValueId>& values, const std::vector<Dims>& numbers) {
      for (size_t i = 0; i < values.size(); ++i) {
        for (int dim = 0; dim < std::ssize(numbers[i]); ++dim) {
          if (const int own = body.dims.of(values[i], dim); own != DimNumbers::kNone) sets_.unite(own, numbers[i][dim]);
        }
      }
    };
    tie_ends(graph.inputs, inputs_);
    tie_ends(graph.outputs, outputs_);
  }

  void rule_out(const Body& body) {
    for (size_t index = 0; index < body.axes.size(); ++index) {
      const Node& node = body.graph->nodes[index];
      const std::vector<LoopAxis>& axes = body.axes[index];
      const auto check = [&](const ValueIds& values, Dims Axis::* dims) {
        for (size_t i = 0; i < values.size(); ++i) {
          for (int dim = 0; dim < rank_of(body.graph->shape(values[i])); ++dim) {
            const int number = body.dims.of(values[i], dim);
            const auto follows = [&](const LoopAxis& axis) { return (axis.*dims)[i] == dim; };
            if (number != DimNumbers::kNone && std::ranges::none_of(axes, follows))
              excluded_.insert(sets_.find(number));
          }
        }
      };
      check(node.operands, &Axis::operands);
      check(node.results, &Axis::results);
      std::set<int> seen;
      for (const LoopAxis& axis : axes) {
        const int set = set_of(body, node, axis);
        if (!seen.insert(set).second) excluded_.insert(set);
        if (node.primitive.is_one_of<StandIn>() && axis.results[0] == 0) with_stand_ins_.insert(set);
      }
    }
  }

  int set_of(const Body& body, const Node& node, const Axis& axis) {
    const Dims numbers = body.dims.along(node, axis);
    return numbers.empty() ? DimNumbers::kNone : sets_.find(numbers[0]);
  }

  Dims dims_in(int set, const std::vector<Dims>& values) {
    Dims dims;
    for (const Dims& numbers : values) {
      const int* found = std::ranges::find_if(numbers, [&](int number) { return sets_.find(number) == set; });
      dims.push_back(found == numbers.end() ? Axis::kShared : static_cast<int>(found - numbers.begin()));
    }
    return dims;
  }

  std::optional<LoopAxis> axis_for(int set, int64_t size) {
    const Dims inputs = dims_in(set, inputs_);
    const Dims outputs = dims_in(set, outputs_);
    LoopAxis axis{{size, inputs, outputs}};
    if (node_.primitive.is_one_of<Scan>()) {
      for (int& dim : std::span(axis.operands).subspan(carries_, sequences_)) dim += dim == Axis::kShared ? 0 : 1;
      for (int& dim : std::span(axis.results).subspan(carries_)) dim += dim == Axis::kShared ? 0 : 1;
    }
    if (node_.primitive.is_one_of<Cond>()) {
      const ValueId* same = std::find(node_.operands.begin() + 1, node_.operands.end(), node_.operands[0]);
      axis.operands.insert(axis.operands.begin(),
                           same == node_.operands.end() ? Axis::kShared : inputs[same - node_.operands.begin() - 1]);
    }
    // A slice that goes by its own examples needs all its results to be its own. One that goes by the predicate of the
    // whole batch may have no active example to stand in for the others.
    const bool has_own_predicate = !node_.primitive.is_one_of<Scan>() && axis.operands[0] != Axis::kShared;
    if (has_own_predicate ? contains(axis.results, Axis::kShared) : with_stand_ins_.contains(set)) return std::nullopt;

    auto bodies = std::make_shared<std::vector<BodyAxis>>();
    double all = 1;
    double shared = 0;
    for (const Body& body : bodies_) {
      BodyAxis& own = bodies->emplace_back(BodyAxis{inputs, {}, outputs});
      for (size_t index = 0; index < body.axes.size(); ++index) {
        const Node& node = body.graph->nodes[index];
        const auto found =
            std::ranges::find(body.axes[index], set, [&](const Axis& inner) { return set_of(body, node, inner); });
        const std::optional<LoopAxis>& inner =
            own.nodes.emplace_back(found == body.axes[index].end() ? std::nullopt : std::optional(*found));
        const double work = work_of(*body.graph, node);
        all += work;
        shared += inner ? inner->repeated_fraction * work : work;
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto size_of_output = static_cast<double>(bodies_[0].graph->numel(bodies_[0].graph->outputs[i]));
      all += size_of_output;
      shared += outputs[i] == Axis::kShared ? size_of_output : 0;
    }
    // A vector of slices does the shared work only once, so each can afford a little more of it than of its own.
    constexpr double kMostSharedPerOwn = 2;
    constexpr double kNegligibleWork = 16;
    if (shared > kMostSharedPerOwn * (all - shared) / static_cast<double>(size) + kNegligibleWork) return std::nullopt;
    axis.repeated_fraction = shared / all;
    axis.bodies = std::move(bodies);
    return axis;
  }

  const Node& node_;
  std::vector<Body> bodies_;
  std::vector<Dims> inputs_;  // The numbers of the dims that the bodies share.
  std::vector<Dims> outputs_;
  int carries_ = 0;
  int sequences_ = 0;
  DisjointSets sets_;
  std::set<int> excluded_;
  std::set<int> with_stand_ins_;
};

}  // namespace

std::vector<LoopAxis> loop_axes(const Graph& graph, const Node& node) {
  if (is_control_flow(node)) return BodyAxes(node).find();
  std::vector<LoopAxis> axes = axes_of_kernel(graph, node, /*takes_whole_body=*/false);
  add_reducing_axes(graph, node, axes);
  return axes;
}

DimNumbers::DimNumbers(const Graph& graph, int first) : firsts_{first} {
  for (ValueId value = 0; value < std::ssize(graph.types); ++value) {
    firsts_.push_back(firsts_.back() + rank_of(graph.shape(value)));
    is_uniform_.push_back(graph.is_constant(value) && uniform_value(graph.constants[value]));
  }
}

Dims DimNumbers::along(const Node& node, const Axis& axis) const {
  Dims numbers;
  const auto add = [&](const ValueIds& values, const Dims& dims) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (const int number = of(values[i], dims[i]); number != kNone) numbers.push_back(number);
    }
  };
  add(node.operands, axis.operands);
  add(node.results, axis.results);
  return numbers;
}

ValueId Slicer::add_value(Source source) {
  const auto [value, dim] = source;
  const Shape& shape = whole_.shape(value);
  return values_[source] =
             slice_.add_value({dim == Axis::kShared ? shape : with_size(shape, dim, size_), whole_.dtype(value)});
}

void Slicer::add_input(Source source) { slice_.inputs.push_back(add_value(source)); }

ValueId Slicer::value_for(Source source) {
  if (const auto found = values_.find(source); found != values_.end()) return found->second;
  // It is a constant, and unless it is shared it has one value everywhere, since others come in as inputs.
  const ValueId id = add_value(source);
  const DenseTensor& constant = dense(whole_.constants[source.first]);
  slice_.constants[id] = constant.view(slice_.shape(id), constant.strides());
  return id;
}

OwnedPrimitive Slicer::with_sliced_bodies(const Node& node, const LoopAxis& axis) const {
  auto next = axis.bodies->begin();
  return with_bodies(node.primitive, [&](const Subgraph& body) {
    const Graph& graph = body->graph();
    const BodyAxis& own = *next++;
    Slicer slicer(graph, size_);
    for (size_t i = 0; i < graph.inputs.size(); ++i) slicer.add_input({graph.inputs[i], own.inputs[i]});
    for (size_t i = 0; i < graph.nodes.size(); ++i)
      slicer.add_node(graph.nodes[i], own.nodes[i] ? &*own.nodes[i] : nullptr);
    for (size_t i = 0; i < graph.outputs.size(); ++i) slicer.add_output({graph.outputs[i], own.outputs[i]});
    return body->sibling(slicer.take());
  });
}

void Slicer::add_node(const Node& node, const LoopAxis* axis) {
  Node copy = node;
  if (axis != nullptr && axis->bodies != nullptr) {
    copy.primitive = with_sliced_bodies(node, *axis);
  } else if (axis != nullptr && !node.results.empty() && axis->results[0] != Axis::kShared) {
    copy.primitive = resized(node, *axis, size_);
  }
  for (size_t i = 0; i < node.operands.size(); ++i)
    copy.operands[i] = value_for({node.operands[i], axis != nullptr ? axis->operands[i] : Axis::kShared});
  for (size_t i = 0; i < node.results.size(); ++i)
    copy.results[i] = add_value({node.results[i], axis != nullptr ? axis->results[i] : Axis::kShared});
  slice_.nodes.push_back(std::move(copy));
}

}  // namespace lamina::internal::codegen
