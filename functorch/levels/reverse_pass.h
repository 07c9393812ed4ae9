#pragma once

#include <lamina/autograd/gradient.h>
#include <lamina/autograd/tape.h>
#include <lamina/functorch/levels/grad_level.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/flags.h>

#include <absl/functional/function_ref.h>
#include <span>
#include <vector>

namespace lamina::internal {

/// One run of a function in reverse mode: its tape, and the slots of its inputs and outputs.
class ReversePass {
 public:
  /// Runs `body`, which must pass the function's arguments through `input` and its results through `output`.
  template <class Body>
  void record(const char* name, const Body& body) {
    const Running<GradLevel> level(name, tape_);
    body(*level);
  }

  /// The same for a function of leaves, by the `wanted` ones. It gives the results.
  Tensors record(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands, const Flags& wanted);

  Tensor input(GradLevel& level, Tensor x);
  Tensor output(const GradLevel& level, Tensor y);

  /// The gradient of each input, from a cotangent for each output. An undefined one is zero. `usages`, if given, say
  /// which elements of the outputs are used at all. On an rvalue this frees what was saved as it goes.
  std::vector<Gradient> pull(std::span<const Tensor> cotangents, std::span<const Tensor> usages = {}) const&;
  std::vector<Gradient> pull(std::span<const Tensor> cotangents, std::span<const Tensor> usages = {}) &&;

  /// The same for a cotangent of one output. It visits only what that depends on. One thread at a time may ask.
  std::vector<Gradient> pull_one(size_t output, const Tensor& cotangent) const;

 private:
  std::vector<Gradient> seeded(std::span<const Tensor> cotangents, std::span<const Tensor> usages) const;

  /// The inputs have the first slots.
  std::vector<Gradient> of_inputs(std::vector<Gradient> all) const;

  Tape tape_;
  size_t input_count_ = 0;
  SmallVector<Slot, 2> outputs_;
  mutable std::vector<Gradient> scratch_;  // Shared by the passes for single outputs.
};

/// The sums of `gradients`, each in the place of a `wanted` operand. The other places are undefined.
Tensors by_operand(std::vector<Gradient> gradients, const Flags& wanted);

/// The gradients of `f` by the `wanted` operands. An undefined one is zero.
Tensors pull_through(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands, const Tensors& cotangents,
                     const Flags& wanted, const Tensors& usages = {});

}  // namespace lamina::internal
