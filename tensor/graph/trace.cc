#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/graph/trace.h>
#include <lamina/tensor/graph/tracer.h>

#include <absl/functional/function_ref.h>
#include <algorithm>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>

namespace lamina::internal {
namespace {

Tensor as_constant(Tensor x) {
  return wrapper_of(x) != nullptr && is_inexact(x.dtype()) ? apply_primitive(Detach{}, std::move(x)) : x;
}

/// How many derivatives are being taken from `level` outwards.
int derivatives_running(const Interpreter* level) {
  int count = 0;
  for (; level != nullptr; level = level->parent()) {
    if (level->is_visible() && level->kind() != TransformKind::kVmap) count += level->highest_derivative();
  }
  return count;
}

/// The tracer whose tensors carry their values along.
class CarryingTracer final : public Tracer {
 public:
  explicit CarryingTracer(const char* name) : Tracer(name, Role::kCapturing) {}

  Tensor add_input(const Tensor& x, Lineage lineage) {
    const auto outside = step_outside();
    Tensor input = with_value(as_constant(x), lineage);
    record_.graph.inputs.push_back(traced(input)->id);
    return input;
  }

  Trace take_trace(Tensors arguments, Tensors outputs) {
    const auto outside = step_outside();
    for (Tensor& output : outputs) {
      live_wrapper(output);  // Refuses a tensor that has escaped, and strips the wrappers of ended levels.
      record_.graph.outputs.push_back(id_of(output));
      output = value_of(std::move(output));
    }
    // Whatever could fail has already passed.
    prune(record_.graph, /*first_observed=*/node_count());
    const std::vector<int> uses = use_counts(record_.graph);
    for (const Capture& capture : record_.captures) {
      // What only served to find shapes, as in a scan of no steps, must not take the whole call to the meta device.
      if (uses[capture.id] == 0 && capture.value.device() == kMeta) continue;
      record_.graph.inputs.push_back(capture.id);
      arguments.push_back(capture.value);
    }
    return {std::make_shared<const Program>(std::move(record_.graph)), std::move(arguments), std::move(outputs)};
  }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    const auto outside = step_outside();
    const Lineage lineage = lineage_of(operands);
    Node node = node_for(primitive, operands);
    for (Tensor& operand : operands) operand = value_of(std::move(operand));
    TensorList results = dispatch(primitive, operands);
    for (Tensor& result : results) {
      const bool is_constant = primitive.is_one_of<Detach>() || !is_inexact(result.dtype());
      result = with_value(std::move(result), is_constant ? std::min(lineage, Lineage::kArguments) : lineage);
      node.results.push_back(traced(result)->id);
    }
    record_.graph.nodes.push_back(std::move(node));
    return results;
  }

  void compute(const TracedTensor& /*x*/) override {}

  /// A value lacks the derivatives that its tensor has.
  bool values_stand_in() const override { return false; }

  int derivative_order(const TracedTensor& x) const override {
    return x.lineage == Lineage::kDifferentiated ? derivatives_running(this) : 0;
  }

  bool may_follow(const Wrapper& wrapper) const override {
    return static_cast<const TracedTensor&>(wrapper).lineage != Lineage::kConstants;
  }

  void finish() noexcept override {
    Tracer::finish();
    detached_.clear();
  }

 private:
  Lineage lineage_of_capture(const Tensor& x) const override {
    if (wrapper_of(x) == nullptr) return Lineage::kConstants;
    return internal::derivative_order(x) > 0 ? Lineage::kDifferentiated : Lineage::kArguments;
  }

  void notice_capture(const Capture& capture) override { detached_[capture.id] = as_constant(capture.value); }

  Tensor value_of(Tensor x) { return traced(x) != nullptr ? Wrapper::peel(std::move(x)) : detached_[id_of(x)]; }

  Tensor with_value(Tensor value, Lineage lineage) {
    Tensor x =
        TensorAccess::make<TracedTensor>(*this, type_of(value), record_.graph.add_value(type_of(value)), lineage);
    traced(x)->set_value(std::move(value));
    return x;
  }

  std::unordered_map<ValueId, Tensor> detached_;
};

class DetachingLevel final : public Interpreter {
 public:
  explicit DetachingLevel(const char* name) : Interpreter(name, Role::kCapturing) {}

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    const auto outside = step_outside();
    // Detaching the operand of a detach would double the work at each of these levels.
    if (!primitive.is_one_of<Detach>()) {
      for (Tensor& operand : operands) operand = as_constant(std::move(operand));
    }
    return dispatch(primitive, operands);
  }

  bool hides_derivatives() const override { return true; }
};

}  // namespace

Trace trace(const char* name, const Tensors& arguments, absl::FunctionRef<Tensors(const Tensors&)> f) {
  const Running<CarryingTracer> tracer(name);
  Tensors traced;
  const Lineage lineage = is_differentiating() ? Lineage::kDifferentiated : Lineage::kArguments;
  for (const Tensor& argument : arguments) traced.push_back(tracer->add_input(argument, lineage));
  return tracer->take_trace(arguments, f(traced));
}

Tensor without_derivatives(const char* name, absl::FunctionRef<Tensor()> f) {
  if (!is_differentiating()) return f();
  const Running<DetachingLevel> level(name);
  return as_constant(f());
}

bool is_differentiating() { return derivatives_running(Interpreter::innermost()) > 0 || may_be_transformed_later(); }

}  // namespace lamina::internal
