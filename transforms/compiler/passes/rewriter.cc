#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/passes/rewriter.h>

#include <lamina/tensor/graph/effects.h>
#include <numeric>

namespace lamina::internal {

void Rewriter::run(Graph& graph, Rule rule) {
  Rewriter rewriter(graph);
  std::vector<ValueId> current(graph.types.size());
  std::iota(current.begin(), current.end(), 0);
  for (Node node : graph.nodes) {
    for (ValueId& operand : node.operands) {
      if (graph.is_constant(operand) && current[operand] == operand)
        current[operand] = rewriter.constant(graph.constants[operand]);
      operand = current[operand];
    }
    rewriter.call_ = node.call;
    rewriter.differentiated_ = node.differentiated;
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
  Node*& kept = by_key_[key];
  if (kept != nullptr && !has_effect(node.primitive)) {
    // Only what serves derivatives alone may drop its zeros.
    if (node.differentiated == nullptr) kept->differentiated = nullptr;
    return *kept;
  }
  kept = &nodes_.emplace_back(std::move(node));
  producers_.resize(graph_.types.size());
  for (const ValueId result : kept->results) producers_[result] = kept;
  return *kept;
}

ValueId Rewriter::add(Primitive primitive, ValueIds operands) {
  TensorList types;
  for (const ValueId operand : operands) types.push_back(shape_only(shape(operand), graph_.dtype(operand)));
  return add(primitive, std::move(operands), result_types(primitive, types)[0]);
}

ValueId Rewriter::add(Primitive primitive, ValueIds operands, const TensorType& type) {
  return keep({primitive, std::move(operands), graph_.add_value(type), call_, /*zeros_are_strong=*/false,
               differentiated_})
      .results[0];
}

ValueId Rewriter::constant(Tensor value) {
  // Large ones are told apart by where they lie, so that a model's weights are not copied.
  constexpr int64_t kLargestCompared = 4096;
  const Tensor stored = stored_part(value);
  std::string key;
  if (stored.numel() > kLargestCompared) {
    append_bytes(static_cast<const void*>(dense(value).bytes()), key);
    append_list(dense(value).strides(), key);
  } else {
    const Tensor packed = backend::contiguous(stored);
    key.assign(reinterpret_cast<const char*>(dense(packed).bytes()), stored.numel() * element_size(value.dtype()));
  }
  append_list(value.shape(), key);
  append_list(stored.shape(), key);
  append_bytes(value.dtype(), key);
  append_bytes(value.dim(), key);
  const auto [entry, is_new] = constants_.try_emplace(std::move(key));
  if (is_new) entry->second = graph_.add_constant(std::move(value));
  return entry->second;
}

ValueId Rewriter::number(Scalar value, DType dtype) { return constant(backend::filled({}, value, dtype)); }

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

ValueId Rewriter::stack(ValueIds pieces) {
  Assemble stacking{0, std::ssize(pieces), {}};
  for (ValueId& piece : pieces) {
    stacking.ranges.push_back({std::ssize(stacking.ranges), 1});
    piece = reshape(piece, with_dim(shape(piece), 0, 1));
  }
  return add(stacking, std::move(pieces));
}

ValueId Rewriter::check_indices(const Gather& lookup, size_t rank, int64_t size, ValueId index) {
  // The table is one element in memory.
  return add(lookup, {expand(number(false, kBool), with_size(unit_shape(rank), lookup.dim, size)), index});
}

}  // namespace lamina::internal
