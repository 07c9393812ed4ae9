#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/tracer.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/compiler/plan_cache.h>
#include <lamina/transforms/compiler/recorder.h>
#include <lamina/transforms/compiler/tuning.h>
#include <lamina/transforms/control/repeated_steps.h>

#include <absl/functional/function_ref.h>
#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

using TracedStep = RepeatedSteps::TracedStep;

/// Records one step. For as long as that goes as `expected`, it only compares.
class StepTracer final : public Tracer {
 public:
  StepTracer(const char* name, const TracedStep& expected, absl::FunctionRef<Tensors()> arguments)
      : Tracer(name, Role::kCapturing),
        expected_(expected),
        arguments_(arguments),
        zeros_were_strong_(zeros_are_strong()) {}

  bool has_values() const { return has_values_; }
  bool has_repeated() const { return model_ != nullptr; }

  Tensors start(std::span<const TensorType> types) {
    for (const TensorType& type : types) add_argument(type);
    const Graph* model = expected_.body != nullptr ? &expected_.body->graph() : nullptr;
    const bool fits = model != nullptr && model->inputs.size() == types.size() + expected_.captures.size() &&
                      std::equal(types.begin(), types.end(), model->types.begin());
    if (fits) model_ = model;
    return record_.results;
  }

  /// Notes what the step returned. If it has stored a tensor elsewhere, this computes the outputs.
  Tensors end(Tensors outputs) {
    for (Tensor& output : outputs) live_wrapper(output);
    if (has_values_) {
      unwrap_computed(outputs);
      return outputs;
    }
    if (model_ != nullptr && !(position_ == model_->nodes.size() && are_expected(outputs, model_->outputs))) depart();
    std::vector<ValueId> ids = model_ != nullptr ? model_->outputs : std::vector<ValueId>();
    for (size_t i = ids.size(); i < outputs.size(); ++i) ids.push_back(id_of(outputs[i]));
    outputs.clear();
    record_.graph.outputs = std::move(ids);
    const bool has_leaked = !std::ranges::all_of(record_.results, &Counted::unique, TensorAccess::impl);
    return has_leaked ? get_values() : Tensors();
  }

  TracedStep take_step(Tuning tuning) {
    Record all = take_record();
    Tensors captures = take_captures(all);
    return {shared_program(std::move(all.graph), tuning), std::move(captures)};
  }

  /// Runs what has been recorded, and from here on leaves each operation to the levels outside. It gives any outputs.
  Tensors get_values() {
    if (std::exchange(has_values_, true)) return {};
    depart();
    Record all = take_record();
    const size_t count = all.graph.outputs.size();
    for (const Tensor& held : all.results) all.graph.outputs.push_back(traced(held)->id);
    const Tensors captures = take_captures(all);
    const auto outside = step_outside();
    const auto unnamed = Call::pause();
    const ZeroPolicy policy(zeros_were_strong_);
    Tensors values = Program(std::move(all.graph)).replay(concatenated(arguments_(), captures));
    for (size_t i = 0; i < all.results.size(); ++i) traced(all.results[i])->set_value(values[count + i]);
    values.resize(count);
    return values;
  }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    if (model_ != nullptr) {
      if (is_expected(primitive, operands)) return expected_results();
      depart();
    }
    if (!has_values_ && must_run_at_once(primitive, operands)) get_values();
    if (!has_values_) return record(primitive, operands);
    unwrap_computed(operands);
    const auto outside = step_outside();
    return dispatch(primitive, operands);
  }

  void compute(const TracedTensor& /*x*/) override { get_values(); }

  void reveal(const TracedTensor& /*x*/) override {
    if (level() > 0 || is_inside_hidden_transform()) get_values();
  }

  Tensor next_random_key() override {
    get_values();
    return Tracer::next_random_key();
  }

  void notice_write() override {
    get_values();
    Tracer::notice_write();
  }

 private:
  static Tensors take_captures(Record& all) {
    Tensors captures;
    for (Capture& capture : all.captures) {
      all.graph.inputs.push_back(capture.id);
      captures.push_back(std::move(capture.value));
    }
    return captures;
  }

  /// The rules of a custom operation are functions, which cannot be compared.
  static bool must_run_at_once(Primitive primitive, std::span<const Tensor> operands) {
    return primitive.is_one_of<CustomRule, Composite, MoveExamples>() || has_effect(primitive) ||
           AnomalyMode::is_on() || std::ranges::count(operands, kMeta, &Tensor::device) > 0;
  }

  bool is_inside_hidden_transform() const {
    for (const Interpreter* level = parent(); level != nullptr; level = level->parent()) {
      if (level->kind()) return true;
    }
    return false;
  }

  /// Whether `tensors` are the model's values `ids`. Its captures are its last inputs, sorted by id.
  bool are_expected(std::span<const Tensor> tensors, std::span<const ValueId> ids) const {
    const std::span captures = std::span(model_->inputs).last(expected_.captures.size());
    return std::ranges::equal(tensors, ids, [&](const Tensor& x, ValueId id) {
      if (const TracedTensor* own = traced(x)) return own->id == id;
      const auto found = std::ranges::lower_bound(captures, id);
      return found != captures.end() && *found == id && same_elements(x, expected_.captures[found - captures.begin()]);
    });
  }

  bool is_expected(Primitive primitive, std::span<const Tensor> operands) const {
    if (position_ == model_->nodes.size() || AnomalyMode::is_on()) return false;
    const Node& node = model_->nodes[position_];
    const auto same_bodies = [&] { return subgraphs_of(primitive) == subgraphs_of(node.primitive); };
    return node.call == Call::current() && node.zeros_are_strong == zeros_are_strong() &&
           is_same_primitive(primitive, node.primitive, same_bodies) && are_expected(operands, node.operands);
  }

  TensorList expected_results() {
    TensorList results;
    for (const ValueId id : model_->nodes[position_++].results)
      results.push_back(wrap(id, model_->types[id], Lineage::kArguments));
    return results;
  }

  /// Starts to record, from the nodes of the model that have been matched so far.
  void depart() {
    const Graph* model = std::exchange(model_, nullptr);
    if (model == nullptr) return;
    Graph& graph = record_.graph;
    graph.nodes = sublist(model->nodes, 0, position_);
    auto count = static_cast<ValueId>(graph.inputs.size());
    for (const Node& node : graph.nodes) {
      for (const ValueId value : concatenated(node.operands, node.results)) count = std::max(count, value + 1);
    }
    for (const ValueId output : graph.outputs) count = std::max(count, output + 1);
    while (std::ssize(graph.types) < count) graph.add_value(model->types[graph.types.size()]);
    for (size_t i = 0; i < expected_.captures.size(); ++i) {
      const ValueId id = model->inputs[graph.inputs.size() + i];
      if (id >= count) break;
      record_.captures.push_back({expected_.captures[i], id, /*was_traced=*/false});
      record_.capture_ids.emplace(&TensorAccess::impl(expected_.captures[i]), id);
    }
  }

  const TracedStep& expected_;
  absl::FunctionRef<Tensors()> arguments_;
  bool zeros_were_strong_;
  const Graph* model_ = nullptr;  // The expected graph, until the step departs from it.
  size_t position_ = 0;
  bool has_values_ = false;
};

}  // namespace

RepeatedSteps::RepeatedSteps(const char* name) : name_(name) {
  // The first step is always new, and the second often is, once the carry has its final dtype.
  constexpr int kChances = 4;
  const Recorder* recorder = Interpreter::capturing() != nullptr ? Recorder::current() : nullptr;
  if (recorder == nullptr || AnomalyMode::is_on()) return;
  tuning_ = recorder->tuning();
  chances_ = kChances;
}

RepeatedSteps::Verdict RepeatedSteps::trace(std::span<const TensorType> types, absl::FunctionRef<Tensors()> arguments,
                                            StagedFunction f, Tensors& results) {
  const Running<StepTracer> tracer(name_, last_, arguments);
  try {
    results = tracer->end(f(tracer->start(types)));
  } catch (...) {
    // What was stored outside before the failure is not lost.
    tracer->get_values();
    throw;
  }
  if (tracer->has_values()) {
    chances_ = 0;
    return Verdict::kComputed;
  }
  if (tracer->has_repeated()) return Verdict::kRepeated;
  --chances_;
  last_ = tracer->take_step(tuning_);
  return Verdict::kChanged;
}

}  // namespace lamina::internal
