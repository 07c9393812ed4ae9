#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/passes.h>
#include <lamina/transforms/compiler/passes/real_form.h>
#include <numeric>

namespace lamina::internal {
namespace {

TensorType paired_type(const TensorType& type) {
  return is_complex(type.dtype) ? TensorType{joined(type.shape, {2}), real_dtype(type.dtype)} : type;
}

ResultTypes paired_types(ResultTypes types) {
  for (TensorType& type : types) type = paired_type(type);
  return types;
}

bool touches_complex(const Graph& graph, const Node& node) {
  return std::ranges::any_of(concatenated(node.operands, node.results),
                             [&](ValueId x) { return is_complex(graph.dtype(x)); });
}

Tensors as_types(const ResultTypes& types, Tensors pairs) {
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i] = from_pairs_for(types[i].dtype, pairs[i]);
  return pairs;
}

Tensors all_as_pairs(Tensors tensors) {
  for (Tensor& x : tensors) x = pairs_if_complex(x);
  return tensors;
}

Tensor product_by_parts(const Tensor& a, const Tensor& b) {
  return complex(real(a) * real(b) - imag(a) * imag(b), real(a) * imag(b) + imag(a) * real(b));
}

/// Eager code has kernels for these, but their formulas fuse.
std::optional<Tensor> by_formula(Primitive primitive, const Tensors& x) {
  if (primitive.is_one_of<ProductSum>())
    return from_pairs(as_pairs(product_by_parts(x[0], x[1])) + as_pairs(product_by_parts(x[2], x[3])));
  if (const auto* unary = primitive.get_if<Unary>()) {
    if (unary->function == Unary::kConjugate) return complex(real(x[0]), -imag(x[0]));
    if (unary->function == Unary::kSquare) return product_by_parts(x[0], x[0]);
  }
  const auto* binary = primitive.get_if<Binary>();
  if (binary == nullptr) return std::nullopt;
  switch (binary->function) {
    case Binary::kMul: return product_by_parts(x[0], x[1]);
    case Binary::kTwiceProduct: return 2 * product_by_parts(x[0], x[1]);
    case Binary::kEq: return eq(real(x[0]), real(x[1])) & eq(imag(x[0]), imag(x[1]));
    case Binary::kNe: return ne(real(x[0]), real(x[1])) | ne(imag(x[0]), imag(x[1]));
    default: return std::nullopt;
  }
}

/// Whether the kernel would multiply the complex matrices faster than their real forms. Only tiny ones gain by fusing.
bool is_large_complex_product(const Node& node, const Tensors& x, const ResultTypes& results) {
  constexpr int64_t kLongSide = 32;
  const auto* p = node.primitive.get_if<Contract>();
  if (p == nullptr) return false;
  const auto size_apart_from = [](const Shape& shape, const Dims& labels, const Dims& others) {
    int64_t size = 1;
    for (size_t dim = 0; dim < labels.size(); ++dim) size *= contains(others, labels[dim]) ? 1 : shape[dim];
    return size;
  };
  const Shape& shape = results[0].shape;
  return std::max({size_apart_from(shape, p->result, p->lhs), size_apart_from(shape, p->result, p->rhs),
                   size_apart_from(x[0].shape(), p->lhs, p->result)}) >= kLongSide;
}

Tensors through_kernel(const Node& node, const Tensors& operands, const ResultTypes& results) {
  const auto run = [primitive = node.primitive, types = types_of(operands)](const Tensors& pairs) {
    return all_as_pairs(apply_to_all(primitive, as_types(types, pairs)));
  };
  const char* name = node.differentiated != nullptr ? node.differentiated : node.call;
  if (name == nullptr) name = "an operation";
  const auto function =
      composite_function(std::string(name) + " of complex numbers", CompositeFunction::Kind::kKernel, run);
  function->types = paired_types(results);
  return as_types(results, apply_to_all(Composite{function}, all_as_pairs(operands)));
}

Tensors with_real_bodies(const Node& node, const Tensors& operands, const ResultTypes& results) {
  const auto real_body = [](const Subgraph& body) {
    return body->memo().get("real form", [&] { return body->sibling(lower(*body)); });
  };
  return as_types(results, apply_to_all(with_bodies(node.primitive, real_body), all_as_pairs(operands)));
}

/// Nodes of these kinds keep their complex operands, and no pass looks into them.
bool stays_complex(const Node& node) {
  return node.primitive.is_one_of<Pairs, Print, CustomRule, Composite, MoveExamples>();
}

bool must_change(const Graph& graph, const Node& node) {
  if (!stays_complex(node) && touches_complex(graph, node)) return true;
  return std::ranges::any_of(subgraphs_of(node.primitive),
                             [](const Subgraph& body) { return needs_real_form(body->graph()); });
}

/// Drops each `Pairs` that undoes another, and takes complex constants apart.
void cancel_pairs(Graph& graph) {
  const std::vector<int> producers = producers_of(graph);
  std::vector<ValueId> current(graph.types.size());
  std::iota(current.begin(), current.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& operand : node.operands) operand = current[operand];
    if (!node.primitive.is_one_of<Pairs>()) continue;
    const ValueId x = node.operands[0];
    if (graph.is_constant(x)) {
      Tensor constant = graph.constants[x];
      current[node.results[0]] = graph.add_constant(run_kernel(node.primitive, {&constant, 1})[0]);
    } else if (producers[x] != kNoNode && graph.nodes[producers[x]].primitive.is_one_of<Pairs>()) {
      current[node.results[0]] = graph.nodes[producers[x]].operands[0];
    }
  }
  for (ValueId& output : graph.outputs) output = current[output];
  remove_dead_nodes(graph);
}

}  // namespace

bool needs_real_form(const Graph& graph) {
  const auto is_complex_value = [&](ValueId x) { return is_complex(graph.dtype(x)); };
  return std::ranges::any_of(graph.inputs, is_complex_value) || std::ranges::any_of(graph.outputs, is_complex_value) ||
         std::ranges::any_of(graph.nodes, [&](const Node& node) {
           return node.primitive.is_one_of<Pairs>() || must_change(graph, node);
         });
}

Graph real_form(Graph graph, const StageOptions& options) {
  remove_dead_nodes(graph);
  const Program program(std::move(graph));
  const auto apply = [&](const Node& node, std::span<Tensor> given) -> TensorList {
    if (stays_complex(node) || !must_change(program.graph(), node)) return apply_node(node, given);
    const auto unnamed = Call::pause();
    const Call call(node.call);
    // A derivative may lose the sign of a constant zero, which here would move a number across a branch cut.
    const ScopedValue<const char*> exact(differentiated_operation, nullptr);
    Tensors operands = moved_from(given);
    const ResultTypes results = program.graph().types_of(node.results);
    if (has_graph_bodies(node)) return to_list(with_real_bodies(node, operands, results));
    if (std::optional<Tensor> result = by_formula(node.primitive, operands)) return std::move(*result);
    if (!is_large_complex_product(node, operands, results)) {
      if (std::optional<TensorList> parts = apply_to_parts(node.primitive, operands)) return std::move(*parts);
    }
    return to_list(through_kernel(node, operands, results));
  };
  const auto replay = [&](const Tensors& pairs) {
    return all_as_pairs(program.interpret(as_types(program.input_types(), pairs), apply));
  };
  Graph paired = stage(options, paired_types(program.input_types()), replay).graph;
  cancel_pairs(paired);
  return paired;
}

}  // namespace lamina::internal
