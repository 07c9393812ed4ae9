#include <lamina/tensor/core/anomaly.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/float_mode.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/transforms/compile/constants.h>
#include <lamina/transforms/compile/recorder.h>

namespace lamina::internal {
namespace {

/// A longer recording is computed in parts, which bounds the time and memory that one plan takes.
constexpr size_t kMostNodes = 20'000;

/// A value of a graph. Once that is computed it holds the elements, and after `compile` it is just those.
class DeferredTensor final : public Wrapper {
 public:
  DeferredTensor(Recorder& recorder, TensorType&& type, ValueId id, int64_t generation, bool from_arguments)
      : Wrapper(recorder, std::move(type.shape), type.dtype),
        id(id),
        generation(generation),
        from_arguments(from_arguments) {}

  using Wrapper::set_value;

  bool is_transparent() const override { return true; }

  void check_readable() const override {
    if (from_arguments && !static_cast<const Recorder&>(interpreter()).allows_reading()) {
      fail(Cause::kFailedPrecondition,
           "cannot read a value that compile is tracing. Return it, or to branch on it use where or cond.");
    }
    if (is_pending()) Interpreter::catch_up();
    if (is_pending()) fail_uncomputed();
  }

  const ValueId id;
  const int64_t generation;
  const bool from_arguments;
};

/// Dropping `x * 1` must not leave a view of a `Buffer` where the function would have made a copy.
Tensor owned(Tensor x) {
  if (dense(x).form() != Form::kBorrowed) return x;
  Tensor copy = uninitialized(x.shape(), x.dtype());
  cpu::copy_into(copy, x);
  return copy;
}

}  // namespace

Tensor Recorder::as_argument(Tensor x) {
  // An operation takes the mark down through whatever wrappers `x` wears.
  const ScopedValue marking(marks_results_, true);
  const Reshape same{x.shape()};
  return apply_primitive(same, std::move(x));
}

TensorList Recorder::process(Primitive primitive, std::span<Tensor> operands) {
  if (AnomalyMode::is_on()) return compute_now(primitive, operands);
  if (const Opaque* opaque = primitive.get_if<Opaque>()) {
    const ScopedValue reading(allows_reading_, true);
    return opaque->body->evaluate(operands);
  }
  if (pending_.graph.nodes.size() >= kMostNodes) compute_pending();

  ResultTypes types = result_types(primitive, operands);
  Node node{primitive, {}, {}, Call::current()};
  bool from_arguments = marks_results_;
  for (const Tensor& operand : operands) {
    const auto* deferred = own_wrapper<DeferredTensor>(operand);
    from_arguments = from_arguments || (deferred != nullptr && deferred->from_arguments);
    node.operands.push_back(id_of(operand));
  }
  TensorList results;
  for (TensorType& type : types) {
    check_shape(type.shape);
    node.results.push_back(pending_.graph.add_value(type));
    results.push_back(
        TensorAccess::make<DeferredTensor>(*this, std::move(type), node.results.back(), generation_, from_arguments));
  }
  pending_.graph.nodes.push_back(std::move(node));
  pending_.results.insert(pending_.results.end(), results.begin(), results.end());
  return results;
}

ValueId Recorder::id_of(const Tensor& x) {
  const auto* deferred = own_wrapper<DeferredTensor>(x);
  if (deferred != nullptr && deferred->is_pending()) {
    if (deferred->generation != generation_) fail_uncomputed();
    return deferred->id;
  }
  const Tensor& plain = deferred != nullptr ? deferred->value() : x;
  const TensorImpl* identity = &TensorAccess::impl(plain);
  if (const auto found = pending_.input_ids.find(identity); found != pending_.input_ids.end()) return found->second;
  const ValueId id = pending_.graph.add_value({plain.shape(), plain.dtype()});
  pending_.inputs.push_back({plain, id, marks_results_ || deferred != nullptr});
  pending_.input_ids.emplace(identity, id);
  return id;
}

// The results hold this level, so they must be let go of. Making an empty `Pending` would allocate.
void Recorder::finish() noexcept {
  pending_.inputs.clear();
  pending_.results.clear();
}

void Recorder::compute_pending() {
  const StandardFloatMode mode;
  Pending all = std::exchange(pending_, {});
  ++generation_;
  if (all.graph.nodes.empty()) return;
  std::erase_if(all.results, [](const Tensor& x) { return TensorAccess::impl(x).unique(); });
  for (const Tensor& held : all.results) all.graph.outputs.push_back(own_wrapper<DeferredTensor>(held)->id);
  Tensors inputs;
  inputs.reserve(all.inputs.size());
  for (Input& input : all.inputs) {
    // A Buffer's owner may have refilled its memory before saying so.
    const Call call("compile");
    dense(input.value).storage().check_unchanged();
    all.graph.inputs.push_back(input.id);
    if (!input.is_data && is_literal(input.value)) all.graph.constants[input.id] = input.value;
    inputs.push_back(std::move(input.value));
  }
  Tensors values = compute_(std::move(all.graph), inputs);
  for (size_t i = 0; i < values.size(); ++i)
    own_wrapper<DeferredTensor>(all.results[i])->set_value(owned(std::move(values[i])));
}

TensorList Recorder::compute_now(Primitive primitive, std::span<Tensor> operands) {
  compute_pending();
  for (Tensor& operand : operands) {
    const auto* deferred = own_wrapper<DeferredTensor>(operand);
    if (deferred != nullptr && deferred->is_pending()) fail_uncomputed();
    if (deferred != nullptr) operand = Tensor(deferred->value());
  }
  const auto eager = stop_recording();
  return dispatch(primitive, operands);
}

}  // namespace lamina::internal
