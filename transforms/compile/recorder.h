#pragma once

#include <lamina/functorch/level.h>
#include <lamina/transforms/graph/graph.h>

#include <unordered_map>

namespace lamina::internal {

/// The level of `compile`. It lies beneath all others, so it sees only primitives on plain tensors, whichever
/// transforms are inside or outside it. It puts them off, and when values are needed computes those that are still
/// held.
class Recorder final : public Level {
 public:
  using Compute = Tensors (*)(Graph graph, const Tensors& inputs);

  explicit Recorder(Compute compute) : Level(std::nullopt, "compile", Role::kRecording), compute_(compute) {}

  /// `x`, marked so that neither it nor what is computed from it can be read.
  Tensor as_argument(Tensor x);

  /// Whether such values can be read all the same, as the kernel of a custom operation must.
  bool allows_reading() const { return allows_reading_; }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  void finish() noexcept override;

 private:
  struct Input {
    Tensor value;
    ValueId id;
    bool is_data;  ///< An argument, or computed earlier: never a literal.
  };

  /// What has been recorded since values were last computed. A failed allocation can leave it with values, inputs or
  /// nodes that nothing uses, but never with a part that refers to a missing one.
  struct Pending {
    Graph graph;
    std::vector<Input> inputs;
    std::unordered_map<const TensorImpl*, ValueId> input_ids;
    Tensors results;
  };

  void compute_pending() override;
  TensorList compute_now(Primitive primitive, std::span<Tensor> operands);
  ValueId id_of(const Tensor& x);

  Compute compute_;
  Pending pending_;
  int64_t generation_ = 0;
  bool marks_results_ = false;
  bool allows_reading_ = false;
};

}  // namespace lamina::internal
