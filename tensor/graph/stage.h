#pragma once

#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/tracer.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

namespace lamina::internal {

struct StageOptions {
  const char* name;
  /// Whether the graph is to stand alone. Then nothing around it shows inside, and it can capture only constants.
  bool is_isolated = false;
  /// Whether no transform will be applied to the graph. Then calls and custom operations give way to their bodies.
  bool is_final = false;
  /// Whether it is staged only to be compared with an earlier graph.
  bool is_repeat = false;
  /// What its tensors say that they are on. On `kMeta`, only their types are wanted.
  Device device = kCpu;
  const Compiler* compiler = nullptr;
};

/// A function as a graph, whose inputs are the arguments, then the captures, then a random key for each draw. Plain
/// tensors that the function captured are its constants.
struct Staged {
  Graph graph;
  Tensors captures;
  int draws = 0;
};

using StagedFunction = absl::FunctionRef<Tensors(Tensors)>;

/// Runs `f` once, on tensors that have these types and no values.
Staged stage(const StageOptions& options, std::span<const TensorType> types, StagedFunction f);

/// The same for a function that captures only constants and draws nothing, in isolation.
Subgraph stage_closed(StageOptions options, std::span<const TensorType> types, StagedFunction f);

/// The tracer of `stage`. Only what comes from constants can get a value.
class Stager final : public Tracer {
 public:
  explicit Stager(const StageOptions& options)
      : Tracer(options.name, options.is_isolated ? Role::kIsolating : Role::kCapturing), options_(options) {}

  /// The one that an operation here would reach, or null.
  static Stager* current() { return capturing_level<Stager>(); }

  const StageOptions& options() const { return options_; }

  Staged take_graph(Tensors outputs);

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  Tensor next_random_key() override;
  void compute(const TracedTensor& x) override;
  Device device() const override { return options_.device; }
  void finish() noexcept override;

 private:
  Lineage lineage_of_capture(const Tensor& x) const override;
  void notice_capture(const Capture& capture) override;
  std::optional<TensorList> inlined(Primitive primitive, std::span<Tensor> operands);
  Tensor constant_value(ValueId goal);
  void settle_leaks();

  StageOptions options_;
  std::vector<ValueId> keys_;
  std::unordered_map<ValueId, Tensor> known_;  // The captures, and what has been computed from them.
};

inline bool is_staging() { return Interpreter::capturing() != nullptr && Stager::current() != nullptr; }

/// Whether transforms that are not running yet may be applied to what is computed here.
bool may_be_transformed_later();

/// Whether `x` can never have a value here.
bool depends_on_staged_arguments(const Tensor& x);

}  // namespace lamina::internal
