#pragma once

#include <lamina/autograd/forward.h>
#include <lamina/autograd/tape.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/taylor/series.h>
#include <lamina/tensor/graph/flags.h>

#include <span>

// The derivatives of the primitives that have bodies. Each rule is a transform of the body.
namespace lamina::internal {

/// One application of a primitive in reverse mode.
struct Reversed {
  Tensors results;
  /// Adds to the gradient of each operand that `step` wants. It owns what it reads.
  Tape::BackwardRule backward;
};

// Unlike the rules of other primitives, these give the results too, since a loop's derivatives are computed in the same
// steps as its values. At least one operand has a tangent, or is wanted.
#define LAMINA_DECLARE(P)                                                 \
  Pushed forward_rule(const P& p, Tensors operands, Tensors tangents);    \
  SeriesList jet_rule(const P& p, const SeriesList& operands, int order); \
  Reversed reverse_rule(const P& p, Tensors operands, const Flags& wanted);
LAMINA_BODY_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

/// `expand_primitive`, `apply_forward` and `Tape::apply`, for a primitive that has a body.
SeriesList jet_through_body(Primitive primitive, const SeriesList& operands, int order);
Duals forward_through_body(Primitive primitive, std::span<Tensor> operands, std::span<Tensor> tangents);
Tape::Recorded record_body(Tape& tape, Primitive primitive, std::span<Tensor> operands, std::span<const Slot> slots);

/// Takes the cotangent of each of the first `count` results.
Tensors take_cotangents(BackwardStep& step, size_t count);

/// Adds those of `gradients` that are defined and wanted to the operands from `first` on.
void add_gradients(BackwardStep& step, Tensors gradients, int first = 0);

}  // namespace lamina::internal
