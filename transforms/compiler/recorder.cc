#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/float_mode.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/compare.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/graph/tracer.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/compiler/algebra/inflation.h>
#include <lamina/transforms/compiler/literals.h>
#include <lamina/transforms/compiler/plan.h>
#include <lamina/transforms/compiler/plan_cache.h>
#include <lamina/transforms/compiler/recorder.h>
#include <lamina/transforms/compiler/tuning.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

/// A longer recording is computed in parts, which bounds the time and memory that one plan takes.
constexpr size_t kMostNodes = 20'000;
constexpr size_t kMostTinyNodes = 4'000;

/// On fewer elements than this, an operation takes about as long as recording it does.
constexpr int64_t kFewElements = 512;
/// An operation on this many elements is recorded even after a graph that was too fine for a plan.
constexpr int64_t kWorthRecording = 8 * kFewElements;

/// How many times in a row large products may stay pending. Each value that is read meanwhile comes from their factors.
constexpr int kMostPostponements = 4;

/// The nodes that make the large products among `held`, from values that are not such products.
Flags large_products(const Graph& graph, const std::vector<ValueId>& held, Tuning tuning) {
  const Flags is_large = inflated_values(graph, tuning);
  Flags is_needed(graph.types.size());
  for (const ValueId value : held) is_needed[value] = true;
  Flags waits(graph.nodes.size());
  for (size_t index = waits.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    waits[index] = node.results.size() == 1 && is_large[node.results[0]] && is_needed[node.results[0]];
    for (const ValueId operand : node.operands) is_needed[operand] = is_needed[operand] || waits[index];
  }
  return waits;
}

}  // namespace

Recorder* Recorder::current() { return is_staging() ? nullptr : capturing_level<Recorder>(); }

Tensor Recorder::as_argument(Tensor x) {
  // An operation takes the mark down through whatever wrappers `x` wears.
  const ScopedValue marking(marks_results_, true);
  const Reshape same{x.shape()};
  return apply_primitive(same, std::move(x));
}

TensorList Recorder::process(Primitive primitive, std::span<Tensor> operands) {
  if (std::optional<TensorList> results = results_on_meta(primitive, operands)) return std::move(*results);
  if (AnomalyMode::is_on()) return compute_now(primitive, operands);
  if (primitive.is_one_of<CustomRule, Composite>()) {
    const ScopedValue reading(allows_reading_, true);
    return run_kernel(primitive, operands);
  }
  const bool is_effect = primitive.is_one_of<Print>() || (primitive.has_body() && has_effect(primitive));
  if (is_effect || is_quicker_at_once(primitive, operands)) return compute_now(primitive, operands);
  const bool is_tiny = elements_ < kFewElements * static_cast<int64_t>(node_count());
  if (node_count() >= (is_tiny ? kMostTinyNodes : kMostNodes)) compute_pending(/*is_last=*/false, nullptr);
  if (marks_results_) computed_earlier_.push_back(operands[0]);
  TensorList results = record(primitive, operands, marks_results_ ? Lineage::kArguments : Lineage::kConstants);
  // A whole loop is always worth a plan.
  if (primitive.is_one_of<Scan, While>()) elements_ += kFewElements * static_cast<int64_t>(kMostNodes);
  for (const Tensor& result : results) elements_ += std::min<int64_t>(result.numel(), INT32_MAX);
  return results;
}

bool Recorder::is_quicker_at_once(Primitive primitive, std::span<const Tensor> operands) const {
  if (!works_at_once_ || node_count() > 0 || marks_results_ || primitive.has_body()) return false;
  if (std::ranges::any_of(operands, [](const Tensor& x) { return x.numel() >= kWorthRecording; })) return false;
  // Only these can make much from little.
  const bool is_small = !primitive.is_one_of<Binary, Contract, ScatterAdd, Convolution>() ||
                        operands[0].numel() * operands[1].numel() < kWorthRecording;
  return is_small || numel_of(result_types(primitive, operands)[0].shape) < kWorthRecording;
}

TensorList Recorder::compute_now(Primitive primitive, std::span<Tensor> operands) {
  // To print the norms of large products, it is enough to compute the norms.
  if (node_count() > 0)
    compute_pending(/*is_last=*/false, primitive.is_one_of<Print>() ? traced(operands[0]) : nullptr);
  const Lineage lineage = lineage_of(operands);
  unwrap_computed(operands);
  const auto outside = step_outside();
  TensorList results = dispatch(primitive, operands);
  for (Tensor& result : results) {
    if (lineage == Lineage::kConstants || AnomalyMode::is_on()) continue;
    Tensor marked = TensorAccess::make<TracedTensor>(*this, type_of(result), 0, lineage);
    traced(marked)->generation = -1;
    traced(marked)->set_value(std::move(result));
    result = std::move(marked);
  }
  return results;
}

void Recorder::check_readable(const TracedTensor& x) {
  if (x.lineage != Lineage::kConstants && !allows_reading_) {
    fail(Cause::kFailedPrecondition,
         "cannot read a value that compile is tracing. Return it, or to branch on it use where or cond.");
  }
  x.compute();
}

void Recorder::notice_ended(const Wrapper& wrapper) const {
  if (wrapper.value().numel() <= kLongestLiteral) computed_earlier_.push_back(wrapper.value());
}

void Recorder::finish() noexcept {
  Tracer::finish();
  computed_earlier_.clear();
}

Tensors Recorder::run(Graph graph, Tensors inputs, bool is_planned) {
  if (report_ == nullptr) {
    if (!is_planned) return Program(std::move(graph)).compute(std::move(inputs));
    return shared_program(std::move(graph), tuning_)->run(std::move(inputs), Scope::kWhole);
  }
  const Program program(std::move(graph), &Optimizer::with(tuning_));
  const auto start = std::chrono::steady_clock::now();
  const Graph& optimized = is_planned ? program.optimized(Scope::kWhole).graph() : program.graph();
  report_->time += std::chrono::steady_clock::now() - start;
  if (!report_->recorded.empty() && is_same_graph(report_->recorded.back().graph, program.graph())) {
    report_->optimized.back().runs = ++report_->recorded.back().runs;
  } else {
    report_->recorded.push_back({program.graph(), /*is_optimized=*/false});
    report_->optimized.push_back({optimized, /*is_optimized=*/true});
  }
  return is_planned ? program.run(std::move(inputs), Scope::kWhole) : program.compute(std::move(inputs));
}

void Recorder::compute_pending(bool is_last, const TracedTensor* goal) {
  const StandardFloatMode mode;
  const auto outside = step_outside();
  const bool is_tiny = std::exchange(elements_, 0) < kFewElements * static_cast<int64_t>(node_count());
  Record all = take_record();
  Graph& graph = all.graph;
  if (graph.nodes.empty()) return;
  const bool is_planned = tuning_.ignores_cost || !is_tiny || (is_last && !works_at_once_);
  works_at_once_ = !is_planned;

  Tensors inputs;
  for (Capture& capture : all.captures) {
    // A Buffer's owner may have refilled its memory before saying so.
    const Call call("compile");
    dense(capture.value).storage().check_unchanged();
    graph.inputs.push_back(capture.id);
    if (is_planned && !capture.was_traced && is_literal(capture.value)) graph.constants[capture.id] = capture.value;
    inputs.push_back(std::move(capture.value));
  }
  computed_earlier_.clear();

  std::vector<ValueId> held;
  for (const Tensor& result : all.results) held.push_back(traced(result)->id);
  const bool may_postpone = goal != nullptr && is_planned && postponements_ < kMostPostponements;
  std::vector<Node> later =
      may_postpone ? chosen(graph.nodes, large_products(graph, held, tuning_)) : std::vector<Node>();
  if (std::ranges::any_of(later, [&](const Node& node) { return node.results[0] == goal->id; })) later.clear();
  postponements_ = later.empty() ? 0 : postponements_ + 1;
  std::unordered_map<ValueId, Tensor> values;
  // Those that wait get an entry first, so that they do not become outputs.
  for (const Node& node : later) values.try_emplace(node.results[0]);
  const auto want = [&](ValueId value) {
    if (values.try_emplace(value).second) graph.outputs.push_back(value);
  };
  std::ranges::for_each(held, want);
  for (const Node& node : later) std::ranges::for_each(node.operands, want);

  const std::vector<ValueId> outputs = graph.outputs;
  for (size_t i = 0; Tensor & value : run(std::move(graph), std::move(inputs), is_planned))
    values[outputs[i++]] = backend::owned(std::move(value));
  for (const Node& node : later) {
    TensorList operands;
    for (const ValueId operand : node.operands) operands.push_back(values[operand]);
    const auto unnamed = Call::pause();
    const Call call(node.call);
    const Tensor pending = record(node.primitive, operands)[0];
    values[node.results[0]] = pending;
    elements_ += pending.numel();
  }
  for (const Tensor& result : all.results) {
    TracedTensor& wrapper = *traced(result);
    const Tensor& value = values[wrapper.id];
    if (const TracedTensor* again = traced(value)) {
      wrapper.id = again->id;
      wrapper.generation = again->generation;
      record_.results.push_back(result);
    } else {
      wrapper.set_value(value);
    }
  }
}

}  // namespace lamina::internal
