#pragma once

#include <lamina/autograd/zeros.h>
#include <lamina/tensor/primitives/primitive.h>

#include <optional>

namespace lamina::internal {

/// One application of a primitive in Taylor mode. Term 0 is a value, and an undefined term is zero.
struct TermStep {
  using Terms = absl::FunctionRef<TensorList(int k)>;

  Terms operands;
  Terms results;  ///< Only the terms before the one that is wanted.
  Zeros zeros;
};

/// Whether the primitive is linear wherever it has a derivative.
bool is_piecewise_linear(Primitive primitive);

/// Term `k` of the results, for the primitives that have a formula for it.
std::optional<TensorList> term_by_formula(Primitive primitive, const TermStep& step, int k);

}  // namespace lamina::internal
