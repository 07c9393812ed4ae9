#pragma once

#include <lamina/tensor/primitives/primitive.h>
#include <lamina/transforms/sparse/dependence.h>

#include <span>

namespace lamina::internal {

/// One application of a primitive without a body, for one of its results.
struct DependenceStep {
  DependenceAlgebra& algebra;
  std::span<const Facts> operands;
  const Shape& shape;  ///< Of the result.
};

/// What the result depends on. A primitive with no rule of its own mixes all its operands' elements.
Dependence dependence_of(Primitive primitive, const DependenceStep& step);

/// Where the result can be other than zero, if that is known.
Tensor support_of(Primitive primitive, const DependenceStep& step);

/// The rules of the primitives that sum products, or windows.
Dependence dependence_rule(const Contract& p, const DependenceStep& step);
Dependence dependence_rule(const Convolution& p, const DependenceStep& step);
Dependence dependence_rule(const SumPool& p, const DependenceStep& step);

}  // namespace lamina::internal
