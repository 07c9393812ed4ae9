#pragma once

#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/primitives/shape_rules.h>

// A rule leaves a zero derivative undefined, but a body takes only defined tensors. These convert between the two.
namespace lamina::internal {

/// Each of `values`, followed by its tangent if that is defined; and the reverse of that.
Tensors interleaved(Tensors values, Tensors tangents);
Pushed separated(Tensors list, const Flags& has);

/// `x`, or zeros of this type if it is undefined.
Tensor zeros_if_undefined(Tensor x, const TensorType& type);

/// `derivatives`, with zeros like `values` for those that are undefined but `needed`.
Tensors with_zeros(Tensors derivatives, const Tensors& values, const Flags& needed);

}  // namespace lamina::internal
