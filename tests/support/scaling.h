#pragma once

#include "support/checks.h"

namespace lamina::test {

using VectorFunction = std::function<Tensor(const Tensor&)>;

/// Whether the sparse Jacobian that is planned at `x` is the dense one there and at `elsewhere`. It uses no machine
/// code.
testing::AssertionResult sparse_equals_dense(const VectorFunction& f, const Tensor& x, const Tensor& elsewhere,
                                             bool is_hessian = false);

/// Whether `jet` gives what `jvp`s within each other do, along the polynomial that has these derivatives.
testing::AssertionResult jet_equals_nested_jvp(const VectorFunction& f, const Tensor& x, const Tensors& series);

}  // namespace lamina::test
