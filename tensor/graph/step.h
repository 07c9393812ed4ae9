#pragma once

#include <lamina/tensor/graph/graph.h>
#include <exception>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lamina::internal {

/// Slice i of each result depends only on slice i of the operands.
struct Axis {
  /// An operand that is the same for every slice.
  static constexpr int kShared = -1;

  int64_t size;
  Dims operands;
  Dims results;
};

/// Generated code, for people to read.
struct MachineCode {
  std::string loops;
  std::string assembly;
};

/// What a `RunStep` does, on plain tensors.
class Step {
 public:
  virtual ~Step() = default;

  virtual const char* name() const = 0;
  virtual TensorList evaluate(std::span<Tensor> operands) const = 0;

  /// The graph that it runs, if it is worth showing.
  virtual const Graph* body() const { return nullptr; }

  virtual std::optional<MachineCode> machine_code() const { return std::nullopt; }

  /// Whether it can throw `BrokenAssumption`.
  virtual bool makes_assumptions() const { return false; }

  /// The axes along which its work is independent.
  virtual std::vector<Axis> axes() const { return {}; }
  /// The same step, for operands that have `size` along one of its `axes`.
  virtual RunStep resized(const Axis& /*axis*/, int64_t /*size*/) const { return {}; }
};

inline const Step* as_step(const Node& node) {
  const auto* run = node.primitive.get_if<RunStep>();
  return run != nullptr ? run->step.get() : nullptr;
}

inline bool makes_assumptions(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes, [](const Node& node) { return as_step(node) != nullptr && as_step(node)->makes_assumptions(); });
}

/// Thrown by a step on numbers for which the optimised graph would not give what the recorded one does.
struct BrokenAssumption : std::exception {};

}  // namespace lamina::internal
