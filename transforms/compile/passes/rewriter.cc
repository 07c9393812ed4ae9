#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/transforms/compile/parameters.h>
#include <lamina/transforms/compile/passes/rewriter.h>

#include <numeric>

namespace lamina::internal {

void Rewriter::run(Graph& graph, Rule rule) {
  Rewriter rewriter(graph);
  std::vector<ValueId> current(graph.types.size());
  std::iota(current.begin(), current.end(), 0);
  for (ValueId value = 0; value < std::ssize(current); ++value) {
    if (graph.is_constant(value) && graph.numel(value) == 1) current[value] = rewriter.constant(graph.constants[value]);
  }
  for (Node node : graph.nodes) {
    for (ValueId& operand : node.operands) operand = current[operand];
    rewriter.call_ = node.call;
    const ValueIds results = node.results;
    if (const std::optional<ValueId> replacement = rule(rewriter, node)) {
      current[results[0]] = *replacement;
      continue;
    }
    const Node& kept = rewriter.keep(std::move(node));
    for (size_t i = 0; i < results.size(); ++i) current[results[i]] = kept.results[i];
  }
  for (ValueId& output : graph.outputs) output = current[output];
  graph.nodes.assign(std::make_move_iterator(rewriter.nodes_.begin()), std::make_move_iterator(rewriter.nodes_.end()));
}

const Node& Rewriter::keep(Node node) {
  std::string key;
  append_key(node.primitive, key);
  for (const ValueId operand : node.operands) append_bytes(operand, key);
  const Node*& kept = by_key_[key];
  if (kept != nullptr) return *kept;
  kept = &nodes_.emplace_back(std::move(node));
  producers_.resize(graph_.types.size());
  for (const ValueId result : kept->results) producers_[result] = kept;
  return *kept;
}

ValueId Rewriter::add(Primitive primitive, ValueIds operands) {
  TensorList types;
  for (const ValueId operand : operands) types.push_back(shape_only(shape(operand), graph_.dtype(operand)));
  const ValueId result = graph_.add_value(result_types(primitive, types)[0]);
  return keep({primitive, std::move(operands), result, call_}).results[0];
}

ValueId Rewriter::constant(Tensor value) {
  std::string key;
  if (value.numel() == 1) {
    key.assign(reinterpret_cast<const char*>(dense(value).bytes()), element_size(value.dtype()));
    append_bytes(value.dtype(), key);
    append_bytes(value.dim(), key);
    if (const auto found = small_constants_.find(key); found != small_constants_.end()) return found->second;
  }
  const ValueId id = graph_.add_value({value.shape(), value.dtype()});
  graph_.constants[id] = std::move(value);
  if (!key.empty()) small_constants_[key] = id;
  return id;
}

ValueId Rewriter::number(Scalar value, DType dtype) { return constant(cpu::filled({}, value, dtype)); }

ValueId Rewriter::reshape(ValueId value, Shape shape) {
  if (made_by<Reshape>(value) != nullptr && shape != this->shape(value)) value = producer(value)->operands[0];
  return shape == this->shape(value) ? value : add(Reshape{std::move(shape)}, value);
}

ValueId Rewriter::expand(ValueId value, Shape shape) {
  if (numel_of(shape) == graph_.numel(value)) return reshape(value, std::move(shape));
  return add(Expand{std::move(shape)}, made_by<Expand>(value) != nullptr ? producer(value)->operands[0] : value);
}

ValueId Rewriter::cast(ValueId value, DType dtype) {
  return graph_.dtype(value) == dtype ? value : add(Cast{dtype}, value);
}

ValueId Rewriter::add_up(std::span<const ValueId> terms) {
  ValueId total = terms[0];
  for (const ValueId term : terms.subspan(1)) total = add(Binary{Binary::kAdd}, {total, term});
  return total;
}

}  // namespace lamina::internal
