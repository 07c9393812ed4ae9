#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/graph/tracer.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/strings/str_cat.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

[[noreturn]] void fail_live_capture(const char* name, const Interpreter& owner) {
  const auto unnamed = Call::pause();
  const Call call(name);
  fail(Cause::kFailedPrecondition, "the function captures a tensor that belongs to a running call of ", owner.name(),
       ", and would keep it as a constant. Pass it as an argument.");
}

/// `x` without its wrappers, unless one of them stands for more than its value.
Tensor constant_for(const char* name, Tensor x) {
  while (const Wrapper* wrapper = live_wrapper(x)) {
    const auto* traced = dynamic_cast<const TracedTensor*>(wrapper);
    const bool varies = traced != nullptr && traced->lineage != Lineage::kConstants;
    if (varies || wrapper->interpreter().kind()) fail_live_capture(name, wrapper->interpreter());
    wrapper->compute();
    x = Wrapper::peel(std::move(x));
  }
  return x;
}

}  // namespace

bool may_be_transformed_later() { return is_staging() && !Stager::current()->options().is_final; }

bool depends_on_staged_arguments(const Tensor& x) {
  const Wrapper* wrapper = wrapper_of(x);
  if (wrapper == nullptr) return x.device() == kMeta;
  if (!wrapper->is_pending()) return depends_on_staged_arguments(wrapper->value());
  const bool is_staged = dynamic_cast<const Stager*>(&wrapper->interpreter()) != nullptr;
  return is_staged && static_cast<const TracedTensor*>(wrapper)->lineage != Lineage::kConstants;
}

Lineage Stager::lineage_of_capture(const Tensor& x) const {
  return depends_on_staged_arguments(x) ? Lineage::kArguments : Lineage::kConstants;
}

void Stager::notice_capture(const Capture& capture) {
  const auto outside = step_outside();
  const Tensor x = options_.is_isolated ? constant_for(name(), capture.value) : capture.value;
  // A Buffer's view is copied now, since the function may go on to write to the Buffer.
  known_[capture.id] = wrapper_of(x) != nullptr ? x : backend::owned(x);
}

std::optional<TensorList> Stager::inlined(Primitive primitive, std::span<Tensor> operands) {
  if (!options_.is_final || !primitive.is_one_of<Jit, CustomRule, Composite>()) return std::nullopt;
  result_types(primitive, operands);  // This stages the body, if it can have one.
  const std::vector<Subgraph> bodies = subgraphs_of(primitive);
  if (bodies.empty()) return std::nullopt;
  if (primitive.is_one_of<Jit>() && options_.compiler != nullptr && !options_.compiler->inlines(*bodies[0]))
    return std::nullopt;
  return to_list(bodies[0]->replay(moved_from(operands)));
}

TensorList Stager::process(Primitive primitive, std::span<Tensor> operands) {
  if (std::optional<TensorList> results = results_on_meta(primitive, operands)) return std::move(*results);
  if (std::optional<TensorList> results = inlined(primitive, operands)) return std::move(*results);
  // What has an effect must happen at each call, so its results are never constants.
  const bool varies = primitive.is_one_of<CustomRule>() && has_effect(primitive);
  return record(primitive, operands, varies ? Lineage::kArguments : Lineage::kConstants);
}

Tensor Stager::next_random_key() {
  const TensorType type{{}, kInt64};
  return wrap(keys_.emplace_back(record_.graph.add_value(type)), type, Lineage::kArguments);
}

void Stager::compute(const TracedTensor& x) {
  if (x.lineage == Lineage::kConstants) return const_cast<TracedTensor&>(x).set_value(constant_value(x.id));
  if (device() == kMeta) fail(Cause::kFailedPrecondition, "a tensor on the meta device has no elements to read.");
  throw UnreadableValue(
      absl::StatusCode::kFailedPrecondition,
      absl::StrCat(Call::name_for_errors(),
                   ": cannot read a value that jit is tracing. Return it, or to branch on it use where or cond."));
}

Tensor Stager::constant_value(ValueId goal) {
  const std::vector<Node>& nodes = record_.graph.nodes;
  const auto outside = step_outside();
  for (std::vector<ValueId> stack = {goal}; !stack.empty();) {
    const ValueId value = stack.back();
    if (known_.contains(value)) {
      stack.pop_back();
      continue;
    }
    // Results are numbered in the order of their nodes, of which a few have none.
    const auto comes_before = [&](const Node& node) {
      const Node* last = &node;
      while (last != nodes.data() && last->results.empty()) --last;
      return last->results.empty() || last->results.back() < value;
    };
    const Node& node = *std::ranges::partition_point(nodes, comes_before);
    TensorList operands;
    for (const ValueId operand : node.operands) {
      if (known_.contains(operand)) {
        operands.push_back(known_[operand]);
      } else {
        stack.push_back(operand);
      }
    }
    if (operands.size() < node.operands.size()) continue;
    TensorList results = apply_node(node, operands);
    for (size_t i = 0; i < results.size(); ++i) known_[node.results[i]] = std::move(results[i]);
  }
  return known_[goal];
}

/// A table that the function made from constants and stored outside, as a static variable is, stays usable.
void Stager::settle_leaks() {
  for (const Tensor& x : record_.results) {
    TracedTensor& leaked = *traced(x);
    if (leaked.unique() || !leaked.is_pending()) continue;
    if (leaked.lineage == Lineage::kConstants) {
      // It may come from a branch that is never taken, whose errors must not show.
      if (const absl::StatusOr<Tensor> value = try_call([&] { return constant_value(leaked.id); }); value.ok())
        leaked.set_value(*value);
    } else if (device() == kMeta) {
      leaked.set_value(shape_only(x.shape(), x.dtype()));
    }
  }
}

Staged Stager::take_graph(Tensors outputs) {
  for (Tensor& output : outputs) {
    live_wrapper(output);  // Refuses a tensor that has escaped, and strips the wrappers of ended levels.
    record_.graph.outputs.push_back(id_of(output));
  }
  outputs.clear();
  settle_leaks();
  Staged staged{std::move(record_.graph), {}, static_cast<int>(keys_.size())};
  for (const Capture& capture : record_.captures) {
    Tensor& value = known_[capture.id];
    if (wrapper_of(value) == nullptr) {
      staged.graph.constants[capture.id] = std::move(value);
    } else {
      staged.graph.inputs.push_back(capture.id);
      staged.captures.push_back(std::move(value));
    }
  }
  staged.graph.inputs.insert(staged.graph.inputs.end(), keys_.begin(), keys_.end());
  return staged;
}

void Stager::finish() noexcept {
  Tracer::finish();
  known_.clear();
}

Staged stage(const StageOptions& options, std::span<const TensorType> types, StagedFunction f) {
  const Running<Stager> stager(options);
  const ScopedValue blamed(differentiated_operation, options.is_isolated ? nullptr : differentiated_operation);
  Tensors arguments;
  for (const TensorType& type : types) arguments.push_back(stager->add_argument(type));
  return stager->take_graph(f(std::move(arguments)));
}

Subgraph stage_closed(StageOptions options, std::span<const TensorType> types, StagedFunction f) {
  options.is_isolated = true;
  if (options.compiler == nullptr && is_staging()) options.compiler = Stager::current()->options().compiler;
  Staged staged = stage(options, types, f);
  if (staged.draws > 0)
    fail(Cause::kFailedPrecondition, "its function can run more than once, so it needs a key to draw random numbers.");
  remove_dead_nodes(staged.graph);
  return std::make_shared<const Program>(std::move(staged.graph), options.compiler);
}

}  // namespace lamina::internal
