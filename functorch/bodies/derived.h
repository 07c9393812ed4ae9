#pragma once

#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <span>
#include "lamina/tensor/graph/stage.h"

// The transforms of a body.
namespace lamina::internal {

/// A transformed body.
struct Derived {
  Subgraph body;
  /// Which results have a tangent or a batch dim, or which inputs a gradient.
  Flags has;
};

// Each of these is staged at first use and kept with `body`. The results that `forced` lists, which may be a short
// list, have a tangent, gradient or batch dim even if they need none.

/// Takes the inputs, each followed by its tangent if it is `moving`, and gives the outputs likewise.
Derived pushed(const Program& body, const Flags& moving, const Flags& forced = {});

/// The same with `order` terms of a series in place of a tangent.
Derived expanded(const Program& body, const Flags& moving, int order, const Flags& forced = {});

/// Takes the inputs and then the cotangents of the `seeded` outputs, and gives gradients of `wanted` inputs.
Derived pulled(const Program& body, const Flags& wanted, const Flags& seeded, const Flags& forced = {});

/// Takes the operands of `mapping`. A batch dim is dim 0.
Derived mapped(const Program& body, const Mapping& mapping, const Flags& forced = {});

/// Takes a bool for each example, of which one must be true, and then the operands of `mapping`. Every result is
/// batched. Each idle example gets the operands of an active one as constants, so it causes no NaN, error or effect of
/// its own. What the results hold for it is unspecified.
Subgraph masked(const Program& body, const Mapping& mapping);

/// Takes the inputs of `body`, and gives zeros for its outputs, or else its first `count` inputs.
Subgraph zeros_for(const Program& body);
Subgraph identity_on(const Program& body, int count);

/// Stages `f`, which takes no derivative, for the same compiler as `body`.
Subgraph rearrange(const Program& body, std::span<const TensorType> types, StagedFunction f);

/// The same under the present policy for zeros. The graph has every node that was recorded.
Graph stage_derivative(const Program& body, std::span<const TensorType> types, StagedFunction f);

/// The mapping that `body` needs for a batch, of whose operands it takes those from `first` on.
Mapping mapping_for(const Program& body, const Batch& batch, int first = 0);

/// Whether each example's predicate holds. That may be the predicate of an inner batch.
Tensor any_of_each(const Tensor& predicates);

/// The results of `body` for an empty batch.
TensorList no_examples(const Program& body);

/// Each of `values`, followed by its tangent if that is defined; and the reverse of that.
Tensors interleaved(Tensors values, Tensors tangents);
Pushed separated(Tensors list, const Flags& has);

/// `x`, or zeros of this type if it is undefined.
Tensor zeros_if_undefined(Tensor x, const TensorType& type);

/// `derivatives`, with zeros like `values` for those that are undefined but `needed`.
Tensors with_zeros(Tensors derivatives, const Tensors& values, const Flags& needed);

/// Sets flags among the first `carries` until a step of the loop gives no more: `next` gives those of its results.
Flags closed_over_steps(Flags flags, int carries, absl::FunctionRef<Flags(const Flags&)> next);

}  // namespace lamina::internal
