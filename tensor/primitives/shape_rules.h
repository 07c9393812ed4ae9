#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <span>

namespace lamina::internal {

/// All that is known of a tensor without its elements.
struct TensorType {
  Shape shape;
  DType dtype;

  bool operator==(const TensorType&) const = default;
};

inline TensorType type_of(const Tensor& x) { return {x.shape(), x.dtype()}; }

/// The type of each result. Only the operands' types are read.
using ResultTypes = SmallVector<TensorType, 2>;
#define LAMINA_DECLARE(P) ResultTypes shape_rule(const P& p, std::span<const Tensor> operands);
LAMINA_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

ResultTypes types_of(std::span<const Tensor> tensors);

/// The shape rule of any primitive.
ResultTypes result_types(Primitive primitive, std::span<const Tensor> operands);

/// Whether the ranges follow one another and cover the dim.
bool is_concatenation(const Assemble& p);

/// The shape to which all `operands` broadcast.
Shape broadcast_shape(std::span<const Tensor> operands);

}  // namespace lamina::internal
