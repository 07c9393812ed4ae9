#pragma once

#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/tangent_lists.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <span>

// The transforms of a body.
namespace lamina::internal {

/// A transformed body.
struct Derived {
  Subgraph body;
  /// Which results have a tangent or a batch dim, or which inputs a gradient.
  Flags has;
};

// Each of these is staged at first use and kept with `body`. The results that `forced` flags get a tangent, gradient or
// batch dim even if they need none. It may be shorter than the list of results.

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

/// Spreads a property, such as having a tangent, among a loop's carries until another step adds none. `flags` says
/// which inputs of the body have it, and `next` gives from that which outputs do.
Flags closed_over_steps(Flags flags, int carries, absl::FunctionRef<Flags(const Flags&)> next);

}  // namespace lamina::internal
