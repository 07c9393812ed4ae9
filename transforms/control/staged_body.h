#pragma once

#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <span>

namespace lamina::internal {

/// Stages a function that the user gave to a branch or a loop.
class BodyStager {
 public:
  explicit BodyStager(const char* name);

  /// Whether only types are wanted, as by `eval_shape`. Then a body may do as it likes.
  bool is_for_shapes() const { return options_.device == kMeta; }

  Staged stage_once(std::span<const TensorType> types, StagedFunction f) const;

  /// Stages `f` again, and refuses it unless it does what it did the `first` time.
  void check_repeats(const Staged& first, std::span<const TensorType> types, StagedFunction f) const;

  Subgraph finish(Graph graph) const;

 private:
  StageOptions options_;
};

/// A fresh key for each of the draws of `staged`.
Tensors draw_keys(const char* name, const Staged& staged);

/// Makes the keys of a loop's body carries, after the first `carries`, so that each step draws other numbers.
void carry_keys(Staged& body, int carries);

/// Applies a loop. A half that its body carries unchanged is made a constant of it, so that the gradient is summed in
/// float32 rather than rounded at each step.
Tensors apply_loop(Scan loop, Tensors operands);
Tensors apply_loop(While loop, Tensors operands);

/// Takes the tensors of `tree`, so that none that was staged stays in it. `role` is for messages.
Tensors take_leaves(const char* call, const FlatTree& tree, const char* role);
Tensors usable_leaves(const char* call, const FlatTree& tree, const char* role);

}  // namespace lamina::internal
