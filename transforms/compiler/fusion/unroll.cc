// A value's components are a tensor of ids with its shape, but size 1 along the axes. So the kernels of the views
// rearrange them.
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/transforms/compiler/fusion/scalars.h>
#include <lamina/transforms/compiler/fusion/unroll.h>

#include <unordered_map>

namespace lamina::internal {
namespace {

using Id = Scalars::Id;
using Ids = std::vector<Id>;

Shape component_shape(Shape shape, const Dims& axes) {
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (axes[dim] != backend::ScalarProgram::kUnrolled) shape[dim] = 1;
  }
  return shape;
}

Tensor viewed(Primitive view, Tensor x) { return run_kernel(view, {&x, 1})[0]; }

Ids row_major(const Tensor& components) {
  const Tensor packed = backend::contiguous(components);
  return {dense(packed).data<Id>(), dense(packed).data<Id>() + packed.numel()};
}

/// Computes the components of one node's result.
class NodeUnroller {
 public:
  NodeUnroller(Scalars& scalars, const TensorList& operands, const Shape& shape, DType dtype)
      : scalars_(scalars), operands_(operands), shape_(shape), dtype_(dtype) {}

  /// `Permute` and `Narrow`. No other primitive that lacks a rule below has a placement.
  template <class P>
  Tensor operator()(const P& p) const {
    return viewed(p, operands_[0]);
  }

  Tensor operator()(const Reshape& /*p*/) const { return viewed(Reshape{shape_}, operands_[0]); }
  Tensor operator()(const Expand& /*p*/) const { return viewed(Expand{shape_}, operands_[0]); }

  Tensor operator()(const Unary& p) const {
    return each([&](const Ids& x) { return scalars_.unary(p.function, x[0]); });
  }
  Tensor operator()(const Binary& p) const {
    return each([&](const Ids& x) { return scalars_.binary(p.function, x[0], x[1]); });
  }
  Tensor operator()(const Where& /*p*/) const {
    return each([&](const Ids& x) { return scalars_.where(x[0], x[1], x[2]); });
  }
  Tensor operator()(const ProductSum& /*p*/) const {
    return each([&](const Ids& x) { return scalars_.product_pair(x[0], x[1], x[2], x[3]); });
  }
  Tensor operator()(const Cast& p) const {
    return each([&](const Ids& x) { return scalars_.cast(x[0], p.dtype); });
  }

  Tensor operator()(const Sum& p) const { return reduce(Binary::kAdd, p.dims); }
  Tensor operator()(const Extremum& p) const { return reduce(p.function, p.dims); }

  Tensor operator()(const Cross& p) const {
    const Ids a = row_major(viewed(Expand{shape_}, operands_[0]));
    const Ids b = row_major(viewed(Expand{shape_}, operands_[1]));
    const int64_t stride = row_major_strides(shape_)[p.dim];
    return tabulate([&](int64_t i) {
      const auto ahead = [&](int places) { return i + ((i / stride + places) % 3 - i / stride % 3) * stride; };
      return scalars_.product_pair(a[ahead(1)], b[ahead(2)], a[ahead(2)], b[ahead(1)], /*subtract=*/true);
    });
  }

  Tensor operator()(const Assemble& p) const {
    constexpr Id kEmpty = -1;
    Ids result(numel_of(shape_), kEmpty);
    const Tensor positions = viewed(Reshape{shape_}, arange(numel_of(shape_), kInt64));
    for (size_t piece = 0; piece < operands_.size(); ++piece) {
      const Tensor places = viewed(Narrow{p.dim, p.ranges[piece]}, positions);
      const Ids terms = row_major(viewed(Expand{places.shape()}, operands_[piece]));
      for (size_t i = 0; const int64_t place : row_major(places)) {
        result[place] = result[place] == kEmpty ? terms[i] : scalars_.binary(Binary::kAdd, result[place], terms[i]);
        ++i;
      }
    }
    return tabulate([&](int64_t i) { return result[i] == kEmpty ? scalars_.zero(dtype_) : result[i]; });
  }

  Tensor operator()(const Contract& p) const {
    Dims labels = p.result;
    Shape sizes = shape_;
    for (size_t dim = 0; dim < p.lhs.size(); ++dim) {
      if (contains(labels, p.lhs[dim])) continue;
      labels.push_back(p.lhs[dim]);
      sizes.push_back(operands_[0].shape()[dim]);
    }
    const auto spread = [&](const Tensor& x, const Dims& own) {
      Strides strides = zero_strides(sizes);
      for (size_t dim = 0; dim < own.size(); ++dim)
        strides[std::ranges::find(labels, own[dim]) - labels.begin()] = dense(x).strides()[dim];
      return row_major(dense(x).view(sizes, strides));
    };
    const Ids a = spread(operands_[0], p.lhs);
    const Ids b = spread(operands_[1], p.rhs);
    const int64_t terms = numel_of(sizes) / numel_of(shape_);
    return tabulate([&](int64_t result) {
      // As in the kernel, a total of zero is never negative.
      Ids parts = {scalars_.zero(dtype_)};
      for (int64_t i = result * terms, end = i + terms; i < end; i += 2) {
        parts.push_back(i + 1 < end ? scalars_.product_pair(a[i], b[i], a[i + 1], b[i + 1])
                                    : scalars_.binary(Binary::kMul, a[i], b[i]));
      }
      return combine(Binary::kAdd, parts);
    });
  }

 private:
  Tensor tabulate(absl::FunctionRef<Id(int64_t)> component) const {
    Ids ids(numel_of(shape_));
    for (int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = component(i);
    return tensor(ids, shape_);
  }

  Tensor each(absl::FunctionRef<Id(const Ids&)> function) const {
    std::vector<Ids> columns;
    for (const Tensor& operand : operands_) columns.push_back(row_major(viewed(Expand{shape_}, operand)));
    Ids row(columns.size());
    return tabulate([&](int64_t i) {
      for (size_t operand = 0; operand < row.size(); ++operand) row[operand] = columns[operand][i];
      return function(row);
    });
  }

  Id combine(Binary::Function function, std::span<const Id> terms) const {
    Id total = terms[0];
    for (const Id term : terms.subspan(1)) total = scalars_.binary(function, total, term);
    return total;
  }

  Tensor reduce(Binary::Function function, const Dims& dims) const {
    Permute reduced_last{dim_range(0, operands_[0].dim())};
    std::ranges::sort(reduced_last.dims, {}, [&](int dim) { return std::pair(contains(dims, dim), dim); });
    const Ids terms = row_major(viewed(reduced_last, operands_[0]));
    const int64_t count = std::ssize(terms) / numel_of(shape_);
    return tabulate([&](int64_t i) { return combine(function, std::span(terms).subspan(i * count, count)); });
  }

  Scalars& scalars_;
  const TensorList& operands_;
  const Shape& shape_;
  DType dtype_;
};

/// The components of a tensor from outside the program: its numbers if they are known, and loads if not.
Tensor outer_components(const Graph& graph, ValueId value, const Dims& axes, int rank, Scalars& scalars,
                        Unrolled& result) {
  const Shape shape = component_shape(graph.shape(value), axes);
  const DType dtype = graph.dtype(value);
  Ids ids(numel_of(shape));
  bool known = graph.is_constant(value);
  for (size_t dim = 0; known && dim < shape.size(); ++dim) {
    known = axes[dim] == backend::ScalarProgram::kUnrolled || dense(graph.constants[value]).strides()[dim] == 0;
  }
  if (known) {
    const DenseTensor& whole = dense(graph.constants[value]);
    const Tensor numbers = backend::contiguous(whole.view(shape, whole.strides()));
    for (size_t i = 0; i < ids.size(); ++i)
      ids[i] = scalars.constant(dense(numbers).bytes() + i * element_size(dtype), dtype);
    return tensor(ids, shape);
  }
  int input = 0;
  while (input < std::ssize(result.inputs) &&
         (result.inputs[input] != value || result.program.input_axes[input] != axes))
    ++input;
  if (input == std::ssize(result.inputs)) {
    result.inputs.push_back(value);
    result.program.input_axes.push_back(axes);
  }
  const bool is_broadcast = std::ssize(axes) - std::ranges::count(axes, backend::ScalarProgram::kUnrolled) < rank;
  for (int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = scalars.load(input, i, dtype, is_broadcast);
  return tensor(ids, shape);
}

}  // namespace

Unrolled unroll(const Graph& graph, const Group& group, const std::vector<std::optional<Placement>>& placements,
                const std::vector<bool>& drops_zeros) {
  Unrolled result;
  result.program.outputs.resize(group.outputs.size());
  Scalars scalars;
  std::unordered_map<ValueId, Tensor> components;
  for (const int index : group.nodes) {
    const Node& node = graph.nodes[index];
    const Placement& placement = placements[index].value();
    TensorList operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto inner = components.find(node.operands[i]);
      operands.push_back(inner != components.end()
                             ? inner->second
                             : outer_components(graph, node.operands[i], placement.operand_axes[i],
                                                rank_of(placement.domain), scalars, result));
    }
    const ValueId value = node.results[0];
    scalars.set_drops_zeros(drops_zeros[value]);
    const Shape shape = component_shape(graph.shape(value), placement.result_axes);
    components[value] = node.primitive.visit(NodeUnroller(scalars, operands, shape, graph.dtype(value)));

    const auto output = static_cast<int>(std::ranges::find(group.outputs, value) - group.outputs.begin());
    if (output == std::ssize(group.outputs)) continue;
    const auto* extremum = node.primitive.get_if<Extremum>();
    result.program.outputs[output] = {graph.types[value], placement.result_axes,
                                      extremum != nullptr ? extremum->function : Binary::kAdd};
    for (int64_t i = 0; const Id component : row_major(components[value])) scalars.store(component, output, i++);
  }
  scalars.write_instructions(result.program);
  return result;
}

}  // namespace lamina::internal
