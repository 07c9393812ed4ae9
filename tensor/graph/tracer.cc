#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/tracer.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <lamina/tensor/dispatch/anomaly.h>
#include <algorithm>
#include <optional>
#include <span>
#include <utility>

namespace lamina::internal {

TracedTensor::TracedTensor(Tracer& tracer, TensorType type, ValueId id, Lineage lineage)
    : Wrapper(tracer, std::move(type.shape), type.dtype), id(id), generation(tracer.generation_), lineage(lineage) {}

Tracer& TracedTensor::tracer() const { return static_cast<Tracer&>(interpreter()); }

bool TracedTensor::is_transparent() const { return tracer().values_stand_in(); }

int TracedTensor::derivative_order() const { return tracer().derivative_order(*this); }

void TracedTensor::check_readable() const { tracer().check_readable(*this); }

void TracedTensor::compute() const {
  if (is_pending()) tracer().compute(*this);
  if (is_pending()) fail_uncomputed(tracer());
}

bool TracedTensor::reveal() const {
  if (is_pending() && tracer().is_on_this_thread()) tracer().reveal(*this);
  return !is_pending();
}

Device TracedTensor::device() const { return is_pending() ? tracer().device() : value().device(); }

void Tracer::check_readable(const TracedTensor& x) { x.compute(); }

void Tracer::finish() noexcept {
  record_.captures.clear();
  record_.results.clear();
}

Tensor Tracer::wrap(ValueId id, TensorType type, Lineage lineage) {
  return record_.results.emplace_back(TensorAccess::make<TracedTensor>(*this, std::move(type), id, lineage));
}

Tensor Tracer::add_argument(TensorType type, Lineage lineage) {
  const ValueId id = record_.graph.inputs.emplace_back(record_.graph.add_value(type));
  return wrap(id, std::move(type), lineage);
}

ValueId Tracer::id_of(const Tensor& x) {
  const TracedTensor* own = traced(x);
  if (own != nullptr && own->generation == generation_) return own->id;
  if (own != nullptr && own->is_pending()) fail_uncomputed(*this);
  const Tensor& outer = own != nullptr ? own->value() : x;
  const TensorImpl* identity = &TensorAccess::impl(outer);
  if (const auto found = record_.capture_ids.find(identity); found != record_.capture_ids.end()) return found->second;
  const ValueId id = record_.graph.add_value(type_of(outer));
  notice_capture(record_.captures.emplace_back(Capture{outer, id, own != nullptr}));
  record_.capture_ids.emplace(identity, id);
  return id;
}

Lineage Tracer::lineage_of(std::span<const Tensor> operands) const {
  Lineage lineage = Lineage::kConstants;
  for (const Tensor& x : operands)
    lineage = std::max(lineage, traced(x) != nullptr ? traced(x)->lineage : lineage_of_capture(x));
  return lineage;
}

Node Tracer::node_for(Primitive primitive, std::span<const Tensor> operands) {
  Node node{primitive, {}, {}, Call::current(), zeros_are_strong(), differentiated_operation};
  for (const Tensor& operand : operands) node.operands.push_back(id_of(operand));
  return node;
}

TensorList Tracer::record(Primitive primitive, std::span<const Tensor> operands, Lineage least) {
  ResultTypes types = result_types(primitive, operands);
  const Lineage lineage = std::max(least, lineage_of(operands));
  Node node = node_for(primitive, operands);
  TensorList results;
  for (TensorType& type : types) {
    node.results.push_back(record_.graph.add_value(type));
    results.push_back(wrap(node.results.back(), std::move(type), lineage));
  }
  record_.graph.nodes.push_back(std::move(node));
  return results;
}

std::optional<TensorList> Tracer::results_on_meta(Primitive primitive, std::span<Tensor> operands) const {
  const auto is_shape_only = [](const Tensor& x) { return TensorAccess::impl(x).form() == Form::kShapeOnly; };
  if (std::ranges::none_of(operands, is_shape_only)) return std::nullopt;
  for (Tensor& x : operands) x = shape_only(x.shape(), x.dtype());
  const auto outside = step_outside();
  return dispatch(primitive, operands);
}

Tracer::Record Tracer::take_record() {
  Record all = std::exchange(record_, {});
  ++generation_;
  std::erase_if(all.results, [](const Tensor& x) { return TensorAccess::impl(x).unique(); });
  return all;
}

void Tracer::unwrap_computed(std::span<Tensor> operands) const {
  for (Tensor& x : operands) {
    if (traced(x) == nullptr) continue;
    traced(x)->compute();
    x = Wrapper::peel(std::move(x));
  }
}

}  // namespace lamina::internal
