#pragma once

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace lamina::internal {

/// What a `Composite` runs. A transform of it is another, whose function applies that transform to `f`. So `f` sees
/// all the transforms at once, even those that came long after it was staged.
struct CompositeFunction {
  enum class Kind : uint8_t {
    kInlined,
    /// No derivative keeps anything but the operands, even if the compiler could.
    kRecomputed,
    /// It reads elements, so it can be run but never staged.
    kKernel,
    /// Its first operand counts steps. `f` gets in its place a tensor with a last dim at least as long as any count.
    kSized,
  };

  std::string name;
  Kind kind;
  LeafFunction f;
  /// These are needed if `f` cannot be staged from the operands' types.
  std::optional<ResultTypes> types{};
  const Compiler* compiler = nullptr;

  mutable Subgraph body{};  ///< `f`, if the shape rule has staged it.
  Memo sizes{};
};

/// A function of this kind, of which `types` and `compiler` can still be set.
std::shared_ptr<CompositeFunction> composite_function(std::string name, CompositeFunction::Kind kind, LeafFunction f);

// Both of these may run `f` after the call, so it must capture by value, and no tensor.

/// `f(operands)`, where `f` may ask for the `derivative_order` of what it computes from them.
template <class Function>
Tensors by_derivative_order(const Function& f, Tensors operands) {
  if (!may_be_transformed_later()) return f(operands);
  const char* name = Call::name_for_errors();
  return apply_to_all(Composite{composite_function(name, CompositeFunction::Kind::kInlined, f)}, std::move(operands));
}

/// `f(operands)`, where no derivative of any order keeps anything but the operands. All its large values must depend
/// on the first operand, or on random keys.
Tensors recomputed(const LeafFunction& f, Tensors operands);

}  // namespace lamina::internal
